"""The table that a project starts from, and the questions that `churn init` asks of it."""

import datetime as dt
import difflib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from churn_models.data.frames import as_text, column_at, is_numeric, is_text, normalise, stack
from churn_models.data.values import as_dates

from ..errors import DataRefused, UsageError
from ..limits import MAX_COLUMNS
from ..warehouse.connection import Warehouse
from ..warehouse.engines.generic import run_sql
from ..warehouse.queries import Query
from ..warehouse.user_tables import TableName
from .spelling import spelling_for

_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?$"


class SourceTable:
    """In SQL the table is always `t`: SQLite reads a bare "Name" that it cannot find as a string."""

    def __init__(self, warehouse: Warehouse, table: str) -> None:
        self.warehouse = warehouse
        self.spelling = spelling_for(warehouse.engine.name)
        self.name = self._find(table)
        self.sql = f"{self.name.sql(warehouse)} AS t"
        with warehouse.engine.connect() as connection:
            # SQLAlchemy's names remember whether they need quotes, where a warehouse changes their case.
            first = run_sql(connection, f"SELECT * FROM {self.sql} LIMIT 1")
            self.columns = list(first.keys())
            if not first.all():
                raise DataRefused(f"The table {self.name} is empty. Load its rows first.")
        if len(self.columns) > MAX_COLUMNS:
            raise DataRefused(
                f"{self.name} has {len(self.columns):,} columns; the limit is {MAX_COLUMNS:,}. "
                "Start from a view with fewer."
            )

    def select(self, columns: str, rest: str = "") -> pa.Table:
        query = Query(f"a query on {self.name}", f"SELECT {columns} FROM {self.sql} {rest}")
        return stack(list(self.warehouse.stream(query)))

    def column(self, option: str, wanted: str) -> str:
        """The column's name as the warehouse spells it."""
        if name := _match(wanted, self.columns):
            return name
        raise UsageError(f"{option}: {self.name} has no column {wanted!r}. {_hint(wanted, self.columns)}")

    def reference(self, column: str) -> str:
        return f"t.{self.warehouse.quote(column)}"

    def number(self, option: str, column: str) -> str:
        """SQL for a column that must hold numbers."""
        if not is_numeric(self._sample(column).type):
            raise UsageError(f"{option}: {column!r} does not hold numbers. Convert it, or leave it out.")
        return self.reference(column)

    def date(self, option: str, column: str) -> str:
        """SQL for the day of a column that must hold dates or times."""
        values, sql = self._sample(column), self.reference(column)
        if pa.types.is_date(values.type):
            return sql
        if pa.types.is_timestamp(values.type) and values.type.tz:
            return self.spelling.zoned_date.format(sql)
        if is_text(values.type):
            if self._is_bare_date(column):
                return sql
            if pc.any(pc.equal(values, "")).as_py():
                values, sql = values.filter(pc.not_equal(values, "")), f"NULLIF({sql}, '')"
        if pc.all(pc.match_substring_regex(as_text(values), _ISO_DATE)).as_py() is False:
            raise UsageError(
                f"{option}: {column!r} holds neither dates nor text like 2026-03-31. "
                "Start from a view that converts it to a date."
            )
        return self.spelling.date.format(sql)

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

    def _sample(self, column: str) -> pa.Array:
        sql = self.reference(column)
        return column_at(self.select(sql, f"WHERE {sql} IS NOT NULL LIMIT 5000"), 0)

    def _is_bare_date(self, column: str) -> bool:
        """SQLite's dates are text. Compared as they stand, they can use an index."""
        if self.warehouse.engine.name != "sqlite":
            return False
        sql = self.reference(column)
        return not self.select("1", f"WHERE {sql} IS NOT date({sql}) LIMIT 1").num_rows

    def _find(self, table: str) -> TableName:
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
                    f"--table: there is no schema {name.schema!r}. {_hint(name.schema, schemas)}"
                )
            tables = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        if found := _match(name.name, tables):
            return TableName(schema, found)
        remedy = _hint(name.name, tables) if tables else "Check --url, or fill it with `churn load`."
        raise UsageError(f"--table: {self.warehouse.label} has no table {table!r}. {remedy}")


def _match(wanted: str, names: Iterable[str]) -> str | None:
    alike = [name for name in names if normalise(name) == normalise(wanted)]
    return wanted if wanted in alike else next(iter(alike), None)


def _hint(wanted: str, names: list[str]) -> str:
    by_normalised = {normalise(name): name for name in names}
    if close := difflib.get_close_matches(normalise(wanted), by_normalised, n=1):
        return f"Did you mean {by_normalised[close[0]]!r}?"
    return f"It has {', '.join(map(repr, names[:12]))}{' and more' if len(names) > 12 else ''}."
