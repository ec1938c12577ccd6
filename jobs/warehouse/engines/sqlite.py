"""SQLite, the embedded default."""

import datetime as dt
import math
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ...errors import UsageError
from .generic import FileDialect, batches_from, run_sql

if TYPE_CHECKING:
    import pyarrow as pa

    from ..connection import Warehouse


class SQLite(FileDialect):
    sqlglot_name = "sqlite"

    as_date = zoned_as_date = "date({0})"
    yyyymmdd_as_date = "date(printf('%04d-%02d-%02d', {0} / 10000, {0} / 100 % 100, {0} % 100))"
    day_number = "CAST(julianday({0}) - 2440587.5 AS INTEGER)"
    from_day_number = "date({0} + 2440587.5)"
    as_float = "CAST({0} AS REAL)"
    as_text = "CAST({0} AS TEXT)"
    # The planner expects about one row from such a SELECT, and would join it in quadratic time. This join
    # adds nothing, but makes it expect many, so that it builds an index.
    select_with_windows = (
        "SELECT w.* FROM (\n{0}\n) AS w LEFT JOIN sqlite_master AS m ON m.rowid < 0 LIMIT -1"
    )
    dates_are_text = True

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        if schema:
            raise UsageError(
                "SQLite has no schemas. Leave the schema out, and give each project its own file."
            )
        return super().resolve(url, folder=folder, schema=schema, create=create)

    def create_engine(self, url: sa.URL, connect_args: dict[str, Any]) -> sa.Engine:
        # A publish blocks every other writer, so they wait for it.
        engine = super().create_engine(url, {"timeout": 600, **connect_args})
        sa.event.listen(engine, "connect", _on_connect)
        sa.event.listen(engine, "begin", _on_begin)
        return engine

    def date_literal(self, day: dt.date) -> str:
        return f"'{day.isoformat()}'"

    def json_text(self, column: str, key: str) -> str:
        if '"' in key:  # which a path cannot hold
            return f"(SELECT value FROM json_each({column}) WHERE key = {self.text_literal(key)})"
        return super().json_text(column, key).replace("JSON_VALUE", "json_extract", 1)

    def bucket(self, column: str, buckets: int) -> str:
        return f"churn_hash({column}) % {buckets}"

    def read(self, connection: sa.Connection, sql: str, id_column: str | None) -> Iterator["pa.Table"]:
        with closing(connection.connection.cursor()) as cursor:  # plain tuples: no Row is built per customer
            cursor.execute(sql)
            yield from batches_from(cursor, [column[0] for column in cursor.description or ()])

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        import pyarrow as pa

        quote = connection.dialect.identifier_preparer.quote
        for batch in batches:
            names, marks = ", ".join(map(quote, batch.schema.names)), ", ".join("?" * batch.num_columns)
            columns = (
                column.cast(pa.string())
                if pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type)
                else column
                for column in batch.columns
            )
            rows = zip(*(column.to_pylist() for column in columns), strict=True)
            with closing(connection.connection.cursor()) as cursor:
                cursor.executemany(f"INSERT INTO {quote(table.name)} ({names}) VALUES ({marks})", rows)  # type: ignore[arg-type]

    def replace_view(self, connection: sa.Connection, name: str, select: str) -> None:
        run_sql(connection, f"DROP VIEW IF EXISTS {name}")
        run_sql(connection, f"CREATE VIEW {name} AS\n{select}")

    def after_erasure(self, warehouse: "Warehouse") -> None:
        with closing(warehouse.engine.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _on_connect(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # the driver's own BEGIN would leave DDL outside the transaction
    connection.execute("PRAGMA journal_mode = WAL")  # readers never wait for a publish
    connection.execute("PRAGMA secure_delete = ON")  # a forgotten customer leaves no bytes behind
    connection.create_function("churn_hash", 1, lambda value: zlib.crc32(str(value).encode()))
    # SQLAlchemy's own floor fails on NULL.
    functions: dict[str, Callable[[float], float]] = {"floor": math.floor}
    try:
        connection.execute("SELECT exp(0)")
    except sqlite3.OperationalError:  # some builds leave the mathematical functions out
        functions |= {"exp": math.exp, "ln": math.log, "sqrt": math.sqrt}
    for name, function in functions.items():
        connection.create_function(name, 1, lambda x, f=function: None if x is None else f(x))


def _on_begin(connection: sa.Connection) -> None:
    # A transaction that reads first and writes later fails at once if another writer came between.
    writing = connection.get_execution_options().get("churn_writing")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
