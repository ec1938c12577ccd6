"""Snowflake: Arrow result batches in, and Parquet through the table's own stage out."""

import itertools
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from .generic import Dialect, run_sql

if TYPE_CHECKING:
    import pyarrow as pa


class Snowflake(Dialect):
    sqlglot_name = "snowflake"
    driver_remedy = "install this package's `snowflake` extra"
    zoned_as_date = "CAST(CONVERT_TIMEZONE('UTC', {0}) AS DATE)"
    day_number = "DATEDIFF(DAY, DATE '1970-01-01', {0})"
    from_day_number = "CAST(DATEADD(DAY, CAST({0} AS INTEGER), DATE '1970-01-01') AS DATE)"

    def json_text(self, column: str, key: str) -> str:
        return f"CAST(PARSE_JSON({column})[{self.text_literal(key)}] AS VARCHAR)"

    def create_engine(self, url: sa.URL, connect_args: dict[str, Any]) -> sa.Engine:
        engine = super().create_engine(url, connect_args)
        engine.dialect.has_schema = _has_schema  # type: ignore[method-assign]
        return engine

    def bucket(self, column: str, buckets: int) -> str:
        return f"ABS(MOD(HASH({column}), {buckets}))"

    def read(self, connection: sa.Connection, sql: str, id_column: str | None) -> Iterator["pa.Table"]:
        import pyarrow as pa

        cursor: Any = connection.connection.cursor()
        with cursor:
            cursor.execute(sql)
            # Snowflake changes customer_id to CUSTOMER_ID. This changes it back, and leaves "Mixed Case" alone.
            names = [str(connection.dialect.normalize_name(column.name)) for column in cursor.description]
            batches = (batch.to_arrow() for batch in cursor.get_result_batches() or () if batch.rowcount)
            tables = (batch.rename_columns(names) for batch in batches)
            yield next(tables, pa.Table.from_arrays([pa.nulls(0)] * len(names), names=names))
            yield from tables

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        """Not by `write_pandas`: it creates a stage, and DDL would commit half of a publish."""
        preparer = connection.dialect.identifier_preparer
        schema = f"{preparer.quote_schema(table.schema)}." if table.schema else ""
        stage = f"@{schema}%{preparer.quote(table.name)}/{uuid.uuid4().hex}"
        try:
            if _upload(connection, stage, batches):
                run_sql(
                    connection,
                    f"COPY INTO {preparer.format_table(table)} FROM {stage} "
                    "FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE) "
                    "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = ABORT_STATEMENT PURGE = TRUE",
                )
        except BaseException:
            with suppress(Exception):  # PURGE removes the customers' rows only after a load that worked
                run_sql(connection, f"REMOVE {stage}")
            raise

    def replace_view(self, connection: sa.Connection, name: str, select: str) -> None:
        run_sql(connection, f"CREATE OR REPLACE VIEW {name} COPY GRANTS AS\n{select}")


def _has_schema(connection: sa.Connection, schema_name: str, **_: Any) -> bool:
    """The dialect's own finds `churn` but not `CHURN`, which is the same schema, and none in another database."""
    database, _dot, name = schema_name.rpartition(".")
    where = f" IN DATABASE {connection.dialect.identifier_preparer.quote(database)}" if database else ""
    present = set(run_sql(connection, f"SHOW SCHEMAS{where}").scalars(1))
    return connection.dialect.denormalize_name(name) in present


def _upload(connection: sa.Connection, stage: str, batches: Iterable["pa.RecordBatch"]) -> int:
    """Put the batches on the stage, in as few files as their types allow. Returns how many."""
    import pyarrow.parquet as pq

    files = 0
    with tempfile.TemporaryDirectory(prefix="churn-stage-") as folder:
        for schema, alike in itertools.groupby(batches, lambda batch: batch.schema):
            files += 1
            path = Path(folder, f"{files}.parquet")
            with pq.ParquetWriter(path, schema) as writer:
                for batch in alike:
                    writer.write_batch(batch)
            run_sql(connection, f"PUT 'file://{path.as_posix()}' {stage} AUTO_COMPRESS = FALSE")
    return files
