"""Trino with an Iceberg catalog. Each statement commits alone, and rows go in and out as text over HTTP."""

import datetime as dt
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ...errors import UsageError
from ..types import now
from .generic import Dialect, batch_rows, run_sql

if TYPE_CHECKING:
    import pyarrow as pa

    from ..connection import Warehouse

PART_ROWS = 1000
# Iceberg keeps old snapshots for 7 days, so this comes once a week.
TIDY_AFTER = dt.timedelta(days=14)


class Trino(Dialect):
    sqlglot_name = "trino"
    driver_remedy = "install this package's `trino` extra"
    has_transactions = False
    parallel_loads = 3  # but one statement at a time for each table, or their commits would conflict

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
        import pyarrow as pa

        from .trino_results import as_table

        driver: Any = connection.connection.driver_connection
        # The values stay as JSON gave them. Arrow types a column faster than the client types each value.
        with driver.cursor(legacy_primitive_types=True) as cursor:
            columns = cursor.execute(sql).description
            # A few rows at a time, so that their lists are freed before the garbage collector has to scan them.
            parts = (
                as_table(rows, columns, id_column) for rows in iter(lambda: cursor.fetchmany(PART_ROWS), [])
            )
            is_empty = True
            while batch := list(itertools.islice(parts, batch_rows(len(columns)) // PART_ROWS)):
                is_empty = False
                yield pa.concat_tables(batch).combine_chunks()
            if is_empty:
                yield as_table([], columns, id_column)

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        from .trino_inserts import inserts

        if not connection.info.get("is_set_up"):
            # Counting each column's different values adds a fifth to a statement, and a second commit.
            driver: Any = connection.connection.driver_connection
            catalog = (
                table.schema.partition(".")[0] if table.schema and "." in table.schema else driver.catalog
            )
            setting = f"{connection.dialect.identifier_preparer.quote(catalog)}.collect_extended_statistics_on_write"
            with suppress(sa.exc.ProgrammingError):  # if this user may not set it
                run_sql(connection, f"SET SESSION {setting} = false")
            connection.info["is_set_up"] = True
        for statement in inserts(connection.dialect, table, batches):
            run_sql(connection, statement)

    def create_table(self, connection: sa.Connection, table: sa.Table, *, partition_by: str = "") -> None:
        create = str(sa.schema.CreateTable(table).compile(connection)).rstrip()
        partitioning = f" WITH (partitioning = ARRAY[{self.text_literal(partition_by)}])"
        run_sql(connection, create + partitioning * bool(partition_by))

    def after_publish(self, warehouse: "Warehouse", tables: Sequence[sa.Table]) -> None:
        """Iceberg joins no small files by itself, and keeps every deleted row until its snapshot expires."""
        with warehouse.transaction() as connection:
            # The last table's, so that work which was stopped is done again.
            snapshots = warehouse.qualified(f"{tables[-1].name}$snapshots")
            if (
                run_sql(connection, f"SELECT MIN(committed_at) FROM {snapshots}").scalar_one()
                < now() - TIDY_AFTER
            ):
                for table in tables:
                    for procedure in ("optimize", "expire_snapshots", "remove_orphan_files"):
                        run_sql(
                            connection, f"ALTER TABLE {warehouse.qualified(table.name)} EXECUTE {procedure}"
                        )
