"""A table, view or SELECT of the user's, and the questions that `churn init` and `churn add` ask of it."""

import datetime as dt
import difflib
import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from churn_models.data.frames import as_text, column_at, is_numeric, normalise, stack
from churn_models.data.values import as_dates

from ..errors import DataRefused, UsageError
from ..limits import MAX_COLUMNS
from ..settings.sources import TimeType
from ..sources.rows import table_sql
from ..warehouse.connection import Warehouse
from ..warehouse.engines.generic import run_sql
from ..warehouse.queries import Query
from ..warehouse.user_tables import TableName
from .column_kinds import rounded_id, time_type

SAMPLE_ROWS = 5000


def is_select(table: str) -> bool:
    return bool(re.match(r"(?is)\s*(--[^\n]*\n\s*)*(select|with)\s.*\bfrom\b", table))


class SourceTable:
    """In SQL the table is always `t`: SQLite reads a bare "Name" that it cannot find as a string."""

    def __init__(
        self, warehouse: Warehouse, table: str, where: str | None = None, option: str = "--table"
    ) -> None:
        self.warehouse = warehouse
        found = None if is_select(table) else self._find(option, table)
        self.name = str(found or "the SELECT")
        self.select_text = None if found else table
        if found and not found.schema and "." in found.name:  # the dot would be read as the end of a schema
            self.select_text = f"SELECT * FROM {found.sql(warehouse)}"
        self.sql = f"{table_sql(warehouse, self.name, self.select_text, where)} AS t"
        if not self.select("*", "LIMIT 1").num_rows:
            raise DataRefused(
                f"No row of {self.name} passes --where."
                if where
                else f"The table {self.name} is empty. Load its rows first."
            )
        with warehouse.engine.connect() as connection:
            # SQLAlchemy's names remember whether they need quotes, where a warehouse changes their case.
            first = run_sql(connection, f"SELECT * FROM {self.sql} LIMIT 0")
            self.columns = list(first.keys())
            first.all()
        if len(self.columns) > MAX_COLUMNS:
            raise DataRefused(
                f"{self.name} has {len(self.columns):,} columns; the limit is {MAX_COLUMNS:,}. "
                "Start from a view with fewer."
            )

    def select(self, columns: str, rest: str = "") -> pa.Table:
        query = Query(f"a query on {self.name}", f"SELECT {columns} FROM {self.sql} {rest}")
        return stack(list(self.warehouse.stream(query)))

    def has(self, wanted: str) -> bool:
        return _match(wanted, self.columns) is not None

    def column(self, option: str, wanted: str) -> str:
        """The column's name as the warehouse spells it."""
        if name := _match(wanted, self.columns):
            return name
        raise UsageError(f"{option}: {self.name} has no column {wanted!r}. {_hint(wanted, self.columns)}")

    def id_column(self, wanted: str) -> str:
        column = self.column("--id", wanted)
        if example := rounded_id(self.sample(column)):
            raise DataRefused(
                f"--id: {column!r} holds ids such as {example}, which a spreadsheet has rounded, so different "
                "customers share one. Export the data again with the ids as text."
            )
        return column

    def reference(self, column: str) -> str:
        return f"t.{self.warehouse.quote(column)}"

    def require_numbers(self, option: str, column: str) -> None:
        if not is_numeric(self.sample(column).type):
            raise UsageError(f"{option}: {column!r} does not hold numbers. Convert it, or leave it out.")

    def time_type(self, option: str, column: str) -> TimeType:
        """Of a column that must hold dates or times."""
        if kind := time_type(self.sample(column)):
            return kind
        raise UsageError(
            f"{option}: {column!r} holds neither dates, nor text like 2026-03-31, nor numbers like 20260331, nor "
            "epoch seconds or milliseconds. Start from a view or a SELECT that converts it to a date."
        )

    def days(self, date_sql: str) -> list[dt.date]:
        """The different days that the table has rows for, in order."""
        days = as_dates(column_at(self.select(f"DISTINCT {date_sql}"), 0))
        return sorted(days.drop_null().to_pylist())

    def counts(self, column: str, most: int) -> list[tuple[str, int]]:
        """The commonest values as text, with their numbers of rows."""
        sql = self.reference(column)
        found = self.select(
            f"{sql}, COUNT(*)", f"WHERE {sql} IS NOT NULL GROUP BY 1 ORDER BY 2 DESC LIMIT {most}"
        )
        return list(zip(as_text(column_at(found, 0)).to_pylist(), found.column(1).to_pylist(), strict=True))

    def figures(self, *aggregates: str, where: str = "") -> list[Any]:
        columns = ", ".join(f"{sql} AS figure_{number}" for number, sql in enumerate(aggregates))
        return [column[0].as_py() for column in self.select(columns, where and f"WHERE {where}").columns]

    def sample(self, column: str) -> pa.Array:
        sql = self.reference(column)
        return column_at(self.select(sql, f"WHERE {sql} IS NOT NULL LIMIT {SAMPLE_ROWS}"), 0)

    def is_bare_date(self, column: str) -> bool:
        """SQLite's dates are text. Compared as they stand, they can use an index."""
        if not self.warehouse.dialect.dates_are_text:
            return False
        sql = self.reference(column)
        return not self.select("1", f"WHERE {sql} IS NOT date({sql}) LIMIT 1").num_rows

    def _find(self, option: str, table: str) -> TableName:
        name = TableName.parse(table)
        with self.warehouse.engine.connect() as connection:
            for candidate in (name, TableName(None, table)):
                if candidate.exists(connection):
                    return candidate
            inspector = sa.inspect(connection)
            schemas = inspector.get_schema_names()
            schema = _match(name.schema, schemas) if name.schema else None
            if name.schema and not schema:
                raise UsageError(
                    f"{option}: there is no schema {name.schema!r}. {_hint(name.schema, schemas)}"
                )
            tables = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        if found := _match(name.name, tables):
            return TableName(schema, found)
        remedy = _hint(name.name, tables) if tables else "Check --url, or fill it with `churn load`."
        raise UsageError(f"{option}: {self.warehouse.label} has no table {table!r}. {remedy}")


def _match(wanted: str, names: Iterable[str]) -> str | None:
    alike = [name for name in names if normalise(name) == normalise(wanted)]
    return next((name for name in alike if name == wanted), next(iter(alike), None))


def _hint(wanted: str, names: list[str]) -> str:
    by_normalised = {normalise(name): name for name in names}
    if close := difflib.get_close_matches(normalise(wanted), by_normalised, n=1):
        return f"Did you mean {by_normalised[close[0]]!r}?"
    return f"It has {', '.join(map(repr, names[:12]))}{' and more' if len(names) > 12 else ''}."
