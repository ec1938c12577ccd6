"""A source's rows in SQL: its table, filter and joins, and each column as a day, a number or text.

Days are day numbers, counted from 1970-01-01 in UTC, so that date arithmetic is the same on every engine.
"""

import datetime as dt
from typing import get_args

import sqlalchemy as sa

from ..errors import DataRefused
from ..settings.sources import ColumnType, Join, Source, TimeType
from ..warehouse.connection import Warehouse
from ..warehouse.engines import Dialect
from ..warehouse.queries import Query
from ..warehouse.user_tables import TableName
from .statement import Expr, Select, Statement, raw, raw_table, rows_from, select_text, spell, text_of, when

TIME_TYPES = get_args(TimeType)
# Systems write "never" as 0001-01-01, 1970-01-01 in any zone, 9999-12-31 or infinity.
FIRST_REAL_DATE, LAST_REAL_DATE = dt.date(1970, 1, 3), dt.date(2999, 1, 1)
_UNITS_A_DAY = {"epoch_seconds": 86_400, "epoch_milliseconds": 86_400_000}


def date_sql(dialect: Dialect, column: str, kind: ColumnType) -> str:
    if kind in _UNITS_A_DAY:
        return dialect.from_day_number.format(_epoch_day(dialect, column, kind))
    spellings = {
        "date": "{}",
        "zoned_timestamp": dialect.zoned_as_date,
        "text_date": dialect.as_date.format("NULLIF({0}, '')"),
        "yyyymmdd": dialect.yyyymmdd_as_date,
    }
    return spellings.get(kind, dialect.as_date).format(column)


def day_number(dialect: Dialect, column: str, kind: ColumnType) -> Expr:
    if kind in _UNITS_A_DAY:
        return raw(_epoch_day(dialect, column, kind))
    return raw(dialect.day_number.format(date_sql(dialect, column, kind)))


def _epoch_day(dialect: Dialect, column: str, kind: ColumnType) -> str:
    return f"FLOOR({dialect.as_float.format(column)} / {_UNITS_A_DAY[kind]})"


def table_sql(warehouse: Warehouse, table: str | None, select: str | None, where: str | None = None) -> str:
    """What follows FROM. The user's SQL is kept as written, and may end in a comment."""
    if select:
        sql = f"({Query('The SELECT of a source', select).render(warehouse.dialect)})"
    else:
        sql = TableName.parse(table or "").sql(warehouse)
    if where:
        condition = Query("The filter of a source", where).render(warehouse.dialect)
        return f"(SELECT * FROM {sql} AS t WHERE {condition})"
    return sql


class Rows:
    def __init__(self, sql: Statement, name: str, source: Source) -> None:
        self.sql, self.name, self.source = sql, name, source
        self.customer = self.key(source.id)
        self.origin: sa.FromClause = raw_table(
            f"{table_sql(sql.warehouse, source.table, source.select, source.where)} AS t"
        )
        self.conditions: list[Expr] = [self.customer.is_not(None)]
        if source.types.get(source.id) == "text":
            self.conditions = [spell(sql.dialect.as_text, self.column(source.id)) != raw("''")]
        if source.time:
            self.conditions.append(self.day(source.time) >= sql.day(FIRST_REAL_DATE))
        for number, join in enumerate(source.joins, 1):
            self._join(f"j{number}", join)

    def select(self, *conditions: Expr, grouped_by: int = 0) -> Select:
        """The rows that have a customer."""
        return rows_from(self.origin, *self.conditions, *conditions, grouped_by=grouped_by)

    def column(self, name: str) -> Expr:
        joined = (f"j{number}" for number, join in enumerate(self.source.joins, 1) if name in join.columns)
        return raw(f"{next(joined, 't')}.{self.sql.warehouse.quote(name)}")

    def key(self, name: str) -> Expr:
        """A column to join on."""
        return self._as_key(self.column(name), name)

    def day(self, name: str) -> Expr:
        return day_number(self.sql.dialect, text_of(self.column(name)), self._time_type(name))

    def real_day(self, name: str, first: dt.date = FIRST_REAL_DATE) -> Expr:
        """NULL where the column holds a stand-in for "never"."""
        dialect = self.sql.dialect
        date = raw(date_sql(dialect, text_of(self.column(name)), self._time_type(name)))
        low, high = (raw(dialect.date_literal(bound)) for bound in (first, LAST_REAL_DATE))
        return when(date.between(low, high), self.day(name))

    def value(self, name: str) -> Expr:
        """As a number or text, which every engine can sort and aggregate."""
        column, kind = self.column(name), self.source.types.get(name, "number")
        if kind in TIME_TYPES:
            return self.real_day(name, dt.date(1900, 1, 2))  # it may be a date of birth
        if kind == "boolean":
            return sa.case((column, 1), (raw(f"NOT {text_of(column)}"), 0))
        return self.sql.number(column) if kind == "number" else spell(self.sql.dialect.as_text, column)

    def is_activity(self) -> Expr | None:
        """A refund is not a sign that the customer stays. None if every row is activity."""
        source = self.source
        if not (source.time and source.amount) or source.refunds_are_activity:
            return None
        return sa.func.coalesce(self.column(source.amount), 0) >= 0

    def refuse_long_keys(self) -> None:
        """Where the engine compares only the start of a text, two customers would become one."""
        source, longest = self.source, self.sql.dialect.longest_key
        for name in dict.fromkeys([source.id, *(join.on for join in source.joins)]):
            if not longest or source.types.get(name) != "text":
                continue
            too_long = rows_from(self.origin, sa.func.char_length(self.column(name)) > longest).limit(1)
            query = Query(f"a query on {self.name}", select_text(too_long, ["1 AS found"]), is_generated=True)
            if sum(batch.num_rows for batch in self.sql.warehouse.stream(query)):
                raise DataRefused(
                    f"{name!r} in {self.name} holds text of over {longest} characters, which this warehouse cannot "
                    "join on. Give a SELECT that shortens it, as MD5 does, or leave those rows out with a filter."
                )

    def _time_type(self, name: str) -> ColumnType:
        return self.source.types.get(name, "timestamp")

    def _as_key(self, column: Expr, name: str) -> Expr:
        return spell(self.sql.dialect.text_key, column) if self.source.types.get(name) == "text" else column

    def _join(self, alias: str, join: Join) -> None:
        """One row for each key, the earliest, so that a repeated key cannot double an amount."""
        sql, quote = self.sql, self.sql.warehouse.quote
        key = self._as_key(raw(f"j.{quote(join.key)}"), join.on)
        values = {quote(name): raw(f"j.{quote(name)}") for name in join.columns}
        if join.time:
            values = {"row_day": day_number(sql.dialect, f"j.{quote(join.time)}", join.time_type), **values}
        rank = sa.func.row_number().over(partition_by=key, order_by=list(values.values()) or key)
        columns = {"row_key": key, "row_rank": rank, **values}
        table = raw_table(f"{table_sql(sql.warehouse, join.table, None)} AS j")
        inner = select_text(
            rows_from(table), [f"{text_of(value)} AS {name}" for name, value in columns.items()]
        )
        inner = sql.dialect.select_with_windows.format(inner)
        matches = [raw(f"{alias}.row_key") == self.key(join.on), raw(f"{alias}.row_rank") == 1]
        if join.time and self.source.dated_by:  # or a row added later would change the past
            matches.append(raw(f"{alias}.row_day") <= self.day(self.source.dated_by))
        self.origin = self.origin.outerjoin(raw_table(f"({inner}) AS {alias}"), sa.and_(*matches))
