"""Keeps each finished fit on disk, so that a long benchmark can be stopped and started again."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

CACHE = Path(__file__).parent / ".cache"
Cell = dict[str, np.ndarray]


def clocks() -> np.ndarray:
    """Seconds by the wall clock, and of CPU."""
    return np.array([time.perf_counter(), time.process_time()])


def cell(key: str, compute: Callable[[], Cell], *, run: bool = True) -> Cell | None:
    """What `compute` gives, with its `cpu_seconds`. None if it is not cached and `run` is off."""
    path = CACHE / f"{key}.npz"
    if not path.exists():
        if not run:
            return None
        started = time.process_time()
        result = compute()
        seconds = time.process_time() - started
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.npz")
        np.savez(partial, **result, cpu_seconds=seconds)
        partial.replace(path)
        print(f"{key}: {seconds:.0f} CPU-seconds", file=sys.stderr, flush=True)
    with np.load(path) as saved:
        return dict(saved)


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |")
