"""Trino with an Iceberg catalog. Each statement commits alone, and rows go in and out as text over HTTP."""

import datetime as dt
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ...errors import UsageError
from .generic import Dialect, batch_rows, run_sql

if TYPE_CHECKING:
    import pyarrow as pa


class Trino(Dialect):
    sqlglot_name = "trino"
    driver_remedy = "install this package's `trino` extra"
    has_transactions = False

    # Trino casts no text to a date if a time follows it.
    as_date = "CAST(SUBSTR(CAST({0} AS VARCHAR), 1, 10) AS DATE)"
    yyyymmdd_as_date = "CAST(TRY(DATE_PARSE(CAST(CAST({0} AS BIGINT) AS VARCHAR), '%Y%m%d')) AS DATE)"
    day_number = "DATE_DIFF('day', DATE '1970-01-01', {0})"
    from_day_number = "DATE_ADD('day', CAST({0} AS BIGINT), DATE '1970-01-01')"
    as_float = "CAST({0} AS DOUBLE)"

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        parts = (url.database or "").split("/")
        if not (url.username and url.host and len(parts) == 2 and all(parts)):
            raise UsageError(
                "A Trino URL needs a user, a catalog and a schema. Write it like "
                "trino://user@host:8080/catalog/schema."
            )
        return url

    def create_engine(self, url: sa.URL, connect_args: dict[str, Any]) -> sa.Engine:
        from .trino_sql import DRIVER_NAME

        # The client would take this host's time zone, and send a password without TLS on any port but 443.
        defaults = {"timezone": "UTC", **({"http_scheme": "https"} if url.password else {})}
        # No ping: a connection holds nothing on the server.
        return sa.create_engine(
            url.set(drivername=DRIVER_NAME), connect_args=defaults | connect_args, hide_parameters=True
        )

    def date_literal(self, day: dt.date) -> str:
        return f"DATE '{day.isoformat()}'"

    def json_text(self, column: str, key: str) -> str:
        return f"ELEMENT_AT(CAST(JSON_PARSE({column}) AS MAP(VARCHAR, VARCHAR)), {self.text_literal(key)})"

    def bucket(self, column: str, buckets: int) -> str:
        return f"MOD(CRC32(TO_UTF8(CAST({column} AS VARCHAR))), {buckets})"

    def read(self, connection: sa.Connection, sql: str, id_column: str | None) -> Iterator["pa.Table"]:
        from .trino_results import as_table

        driver: Any = connection.connection.driver_connection
        # The values stay as JSON gave them. Arrow types a column faster than the client types each value.
        with driver.cursor(legacy_primitive_types=True) as cursor:
            columns = cursor.execute(sql).description
            size = batch_rows(len(columns))
            yield as_table(cursor.fetchmany(size), columns, id_column)
            while rows := cursor.fetchmany(size):
                yield as_table(rows, columns, id_column)

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        from .trino_inserts import inserts

        for statement in inserts(connection.dialect, table, batches):
            run_sql(connection, statement)

    def create_table(self, connection: sa.Connection, table: sa.Table, *, partition_by: str = "") -> None:
        create = str(sa.schema.CreateTable(table).compile(connection)).rstrip()
        partitioning = f" WITH (partitioning = ARRAY[{self.text_literal(partition_by)}])"
        run_sql(connection, create + partitioning * bool(partition_by))
