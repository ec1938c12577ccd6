"""A generated query: named steps under WITH, of which only the steps and columns in use are written."""

import datetime as dt
import re
import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect

from ..warehouse.connection import Warehouse

Expr = sa.ColumnElement[Any]
Select = sa.Select[*tuple[Any, ...]]

MAX_NAME_BYTES = 60  # PostgreSQL cuts a name at 63
# What engines spell differently comes from their files. The rest is standard SQL, with nothing to escape.
_STANDARD = DefaultDialect()
_STANDARD.div_is_floordiv = False


def text_of(element: sa.ClauseElement) -> str:
    return str(element.compile(dialect=_STANDARD, compile_kwargs={"literal_binds": True}))


def raw(sql: str) -> Expr:
    return sa.literal_column(sql)


def raw_table(sql: str) -> sa.TableClause:
    return sa.table(sa.quoted_name(sql, quote=False))


def spell(spelling: str, value: Expr) -> Expr:
    """Apply one of an engine's format strings."""
    return raw(spelling.format(text_of(value)))


def when(condition: Expr, value: Any, otherwise: Any = None) -> Expr:
    return sa.case((condition, value), else_=otherwise)


def slug(text: str) -> str:
    """A name that needs no quotes. What does not fit in one is replaced by a checksum."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    name = re.sub(r"[^a-z0-9]+", "_", letters.lower()).strip("_")
    if name and len(name) <= MAX_NAME_BYTES and letters.isascii():
        return name
    return f"{name[: MAX_NAME_BYTES - 9] or 'x'}_{zlib.crc32(text.encode()):08x}"


def unused(name: str, taken: Any) -> str:
    return next(free for n in range(1, len(taken) + 2) if (free := name + f"_{n}" * (n > 1)) not in taken)


class Stage(IntEnum):
    """A step may read the steps of earlier stages, and those made before it in its own."""

    SOURCES = 0
    POPULATION = 1
    FEATURES = 2


@dataclass
class Step:
    name: str
    comment: str
    stage: Stage
    body: Select | str  # a SELECT that gets its columns from `add`, or finished text
    columns: dict[str, str] = field(default_factory=dict)
    keys: int = 0  # the first columns, which are always written

    @property
    def table(self) -> sa.TableClause:
        return raw_table(self.name)

    def __getitem__(self, column: str) -> Expr:
        return raw(f"{self.name}.{column}")

    def add(self, name: str, value: Expr) -> Expr:
        """Offers a column, and returns how later steps refer to it."""
        sql, name = text_of(value), slug(name)
        name = f"n{name}" if name[0].isdigit() else name
        if self.columns.get(name) != sql:
            name = unused(name, self.columns)
            self.columns[name] = sql
        return self[name]


class Statement:
    def __init__(self, warehouse: Warehouse, dates: Sequence[dt.date] = ()) -> None:
        """`dates` are those of the snapshots, if they are known before the query runs."""
        self.warehouse, self.dialect, self.dates = warehouse, warehouse.dialect, dates
        self._steps: dict[str, Step] = {}

    def step(self, name: str, comment: str, stage: Stage, body: Select | str, **keys: Expr) -> Step:
        # The underscore keeps a step from hiding one of the user's tables.
        step = Step(unused(f"_{slug(name)}", self._steps), comment, stage, body, keys=len(keys))
        for key, value in keys.items():
            step.add(key, value)
        self._steps[step.name] = step
        return step

    def number(self, value: Expr) -> Expr:
        """As a float, since engines divide integers and decimals differently."""
        return spell(self.dialect.as_float, value)

    def ratio(self, above: Expr, below: Expr) -> Expr:
        return self.number(above) / sa.func.nullif(below, 0)

    def day(self, date: dt.date) -> Expr:
        return raw(self.dialect.day_number.format(self.dialect.date_literal(date)))

    def near_the_dates(self, day: Expr, before: int | None = None, after: int = 0) -> list[Expr]:
        """Conditions that spare the warehouse the rows which no snapshot needs."""
        if not self.dates:
            return []
        bounds = [day < self.day(max(self.dates) + dt.timedelta(after))]
        return [*bounds, day >= self.day(min(self.dates) - dt.timedelta(before))] if before else bounds

    def date(self, day: Expr) -> Expr:
        return spell(self.dialect.from_day_number, day)

    def text(self, value: str) -> Expr:
        return raw(self.dialect.text_literal(value))

    def named(self, value: Expr, name: str) -> str:
        return f"{text_of(value)} AS {self.warehouse.quote(name)}"

    def write(self, final: str) -> str:
        """The whole query. It is built from the end, so that each step knows what is read from it."""
        written, used = [], set(_references(final))
        for step in sorted(self._steps.values(), key=lambda step: step.stage)[::-1]:
            if step.name not in used:
                continue
            columns = [
                f"{sql} AS {name}"
                for position, (name, sql) in enumerate(step.columns.items())
                if position < step.keys or f"{step.name}.{name}" in used
            ]
            body = step.body if isinstance(step.body, str) else select_text(step.body, columns)
            if any(") OVER (" in column for column in columns):
                body = self.dialect.select_with_windows.format(body)
            used.update(_references(body))
            written.append(f"-- {' '.join(step.comment.split())}\n{step.name} AS (\n{body}\n)")
        return ("WITH\n" + ",\n".join(reversed(written)) + "\n" if written else "") + final + "\n"


def select_text(select: Select, columns: list[str]) -> str:
    """With one column on each line."""
    marker = "/*columns*/"
    before, _, after = text_of(select.add_columns(raw(marker))).partition(marker)
    return before.rstrip() + "\n    " + ",\n    ".join(columns) + after.lstrip(" ")


def rows_from(origin: sa.FromClause, *conditions: Expr, grouped_by: int = 0) -> Select:
    """A SELECT with no columns yet, grouped by its first ones."""
    positions = (raw(str(position + 1)) for position in range(grouped_by))
    return sa.select().select_from(origin).where(*conditions).group_by(*positions)


def _references(sql: str) -> list[str]:
    found = re.findall(r"\b(_\w+)(\.\w+)?", sql)
    return [reference for step, column in found for reference in (step, step + column)]
