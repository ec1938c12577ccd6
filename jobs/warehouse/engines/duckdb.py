"""DuckDB, which reads and writes Arrow itself."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from .generic import FileDialect, batch_rows, run_sql

if TYPE_CHECKING:
    import pyarrow as pa


class DuckDB(FileDialect):
    sqlglot_name = "duckdb"
    driver_remedy = "install this package's `duckdb` extra"
    yyyymmdd_as_date = "CAST(try_strptime(CAST(CAST({0} AS BIGINT) AS VARCHAR), '%Y%m%d') AS DATE)"

    def create_engine(self, url: sa.URL, connect_args: dict[str, Any]) -> sa.Engine:
        # No ping: a file needs none, and its unfetched result would block the next Arrow read.
        return sa.create_engine(url, connect_args=connect_args, hide_parameters=True)

    def json_text(self, column: str, key: str) -> str:
        pointer = "/" + key.replace("~", "~0").replace("/", "~1")
        return f"json_extract_string({column}, {self.text_literal(pointer)})"

    def bucket(self, column: str, buckets: int) -> str:
        return f"hash({column}) % {buckets}"

    def read(self, connection: sa.Connection, sql: str, id_column: str | None) -> Iterator["pa.Table"]:
        import pyarrow as pa

        driver: Any = connection.connection.driver_connection
        relation = driver.sql(sql)
        with relation.to_arrow_reader(batch_rows(len(relation.columns))) as reader:
            batches = (pa.Table.from_batches([batch]) for batch in reader)
            yield next(batches, reader.schema.empty_table())
            yield from batches

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        driver: Any = connection.connection.driver_connection
        target = connection.dialect.identifier_preparer.format_table(table)
        for batch in batches:
            driver.register("churn_batch", batch)
            run_sql(connection, f"INSERT INTO {target} BY NAME SELECT * FROM churn_batch")
            driver.unregister("churn_batch")
