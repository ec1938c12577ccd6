"""What a person sees: progress bars on a terminal, log lines elsewhere, and summaries on standard output."""

import datetime as dt
import json
import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from .errors import redact

log = logging.getLogger("churn")

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # data must not drive the terminal
_bars = False


class Progress(Protocol):
    def __call__(self, done: int, total: int | None = None, detail: str = "") -> None: ...


class _Lines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        message, level = redact(self.format(record)), record.levelname.lower()
        when = dt.datetime.fromtimestamp(record.created, dt.UTC).isoformat(timespec="seconds")
        if self.as_json:
            line = json.dumps(
                {"time": when, "level": level, "message": message, **getattr(record, "fields", {})}
            )
        elif _bars:
            line = message if record.levelno <= logging.INFO else f"{level}: {message}"
        else:
            line = f"{when} {level} {message}"
        print(_CONTROL.sub(" ", line), file=sys.stderr, flush=True)


def configure(*, as_json: bool = False) -> None:
    global _bars
    _bars = sys.stderr.isatty() and not as_json
    log.handlers = [_Lines(as_json)]
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def only_warnings() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)


@contextmanager
def stage(name: str) -> Iterator[Progress]:
    """One step of a job. Call what it yields to move its bar."""
    started = time.monotonic()
    with _bar(name) if _bars else _log_lines(name) as progress:
        yield progress
    seconds = round(time.monotonic() - started, 1)
    log.info("%s: %.1f s", name, seconds, extra={"fields": {"stage": name, "seconds": seconds}})


@contextmanager
def _log_lines(name: str) -> Iterator[Progress]:
    last = time.monotonic()

    def report(done: int, total: int | None = None, detail: str = "") -> None:
        nonlocal last
        if time.monotonic() - last > 15:
            last = time.monotonic()
            log.info("%s: %s", name, _position(done, total, detail))

    yield report


@contextmanager
def _bar(name: str) -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.fields[position]}", markup=False),
    )
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(name, total=None, position="")

        def report(done: int, total: int | None = None, detail: str = "") -> None:
            bars.update(task, completed=done, total=total, position=_position(done, total, detail))

        yield report


def _position(done: int, total: int | None, detail: str) -> str:
    return (f"{detail} {done:,}" + (f" of {total:,}" if total else "")).strip()


def say(text: str = "") -> None:
    print(_CONTROL.sub(" ", redact(text)), flush=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for header in headers:
        table.add_column(Text(header), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_CONTROL.sub(" ", _cell(value))) for value in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    if isinstance(value, dt.datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else str(value)
