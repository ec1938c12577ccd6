"""BigQuery: Arrow through the Storage Read API in, and Parquet through load jobs out."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from ...errors import UsageError, first_line
from .generic import Dialect, batch_rows, run_sql, table_name

if TYPE_CHECKING:
    import pyarrow as pa


@compiles(sa.Numeric, "bigquery")
def _decimal(kind: sa.Numeric[Any], compiler: Any, **options: Any) -> str:
    return "BIGNUMERIC"  # NUMERIC holds 29 digits before the point


class BigQuery(Dialect):
    sqlglot_name = "bigquery"
    driver_remedy = "install this package's `bigquery` extra"
    has_transactions = False
    parallel_loads = 3
    unfit_in_names = re.compile(
        r'[!"$()*,./;?@[\\\]^`{}~]|^_(table_|file_|partition|row_timestamp|_root__|colidentifier|change_)',
        re.IGNORECASE,
    )

    as_date = "CAST(SUBSTR(CAST({0} AS STRING), 1, 10) AS DATE)"  # no text with a time is cast to a date
    zoned_as_date = "DATE({0}, 'UTC')"
    yyyymmdd_as_date = "SAFE.PARSE_DATE('%Y%m%d', CAST(NULLIF(CAST({0} AS INT64), 0) AS STRING))"
    day_number = "DATE_DIFF({0}, DATE '1970-01-01', DAY)"
    from_day_number = "DATE_FROM_UNIX_DATE(CAST({0} AS INT64))"
    as_float = "CAST({0} AS FLOAT64)"
    as_text = "CAST({0} AS STRING)"

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        if not (url.host and url.database):
            raise UsageError(
                "A BigQuery URL needs a project and a dataset. Write it like bigquery://project/dataset."
            )
        return url

    def default_schema(self, url: sa.URL) -> str | None:
        return url.database

    def create_engine(self, url: sa.URL, connect_args: dict[str, Any]) -> sa.Engine:
        from google.auth.exceptions import GoogleAuthError

        try:
            if "emulator" in url.query:
                connect_args = {"client": _emulator_client(url), "prefer_bqstorage_client": False}
                url = url.set(query={"user_supplied_client": "true"})
            # No ping: it would be a query job, and a connection holds nothing on the server.
            engine = sa.create_engine(url, connect_args=connect_args, hide_parameters=True)
        except (GoogleAuthError, OSError, ValueError) as error:
            raise UsageError(
                f"Cannot log in to BigQuery: {first_line(error).rstrip('.')}. Check the URL's options, and set "
                "GOOGLE_APPLICATION_CREDENTIALS or run `gcloud auth application-default login`."
            ) from None
        engine.dialect.has_schema = _has_dataset  # type: ignore[method-assign]
        sa.event.listen(engine, "do_execute_no_params", _execute_as_written)
        return engine

    def bucket(self, column: str, buckets: int) -> str:
        return f"ABS(MOD(FARM_FINGERPRINT(CAST({column} AS STRING)), {buckets}))"

    def read(self, connection: sa.Connection, sql: str, id_column: str | None) -> Iterator["pa.Table"]:
        driver = _driver(connection)
        rows = driver._client.query_and_wait(sql)
        if not rows.total_rows:
            return iter([rows.to_arrow(create_bqstorage_client=False)])
        # One stream keeps the rows in order, and few of them in memory.
        batches = rows.to_arrow_iterable(driver._bqstorage_client, max_stream_count=1)
        return _regrouped(batches, batch_rows(len(rows.schema)))

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        """One load job, which is atomic and not billed."""
        from google.api_core.retry import Retry
        from google.cloud.bigquery import LoadJobConfig

        from .parquet import parquet_file

        client = _driver(connection)._client
        target = client.get_table(_id(connection, table_name(connection.dialect, table)))
        # Without the schema, a time with no zone would be read as a TIMESTAMP.
        config = LoadJobConfig(
            source_format="PARQUET", write_disposition="WRITE_APPEND", schema=target.schema
        )
        config.decimal_target_types = ["BIGNUMERIC"]
        with parquet_file(table, batches) as file:
            # A table takes five changes in ten seconds. The client itself retries queries, but no loads.
            Retry(_is_rate_limit)(
                lambda: client.load_table_from_file(file, target, rewind=True, job_config=config).result()
            )()

    def create_table(self, connection: sa.Connection, table: sa.Table, *, partition_by: str = "") -> None:
        create = str(sa.schema.CreateTable(table).compile(connection)).rstrip()
        connection.exec_driver_sql(create + f" CLUSTER BY {partition_by}" * bool(partition_by))

    def rename_table(self, connection: sa.Connection, old: str, new: str) -> None:
        """By a copy, which replaces a table in one step."""
        run_sql(connection, f"CREATE OR REPLACE TABLE {new} AS SELECT * FROM {old}")
        run_sql(connection, f"DROP TABLE {old}")

    def swap_tables(self, connection: sa.Connection, target: str, incoming: str, outgoing: str) -> None:
        self.rename_table(connection, incoming, target)

    def replace_view(self, connection: sa.Connection, name: str, select: str) -> None:
        """CREATE OR REPLACE would make a new view, without the grants of the old one."""
        from google.api_core.exceptions import NotFound

        client = _driver(connection)._client
        try:
            view = client.get_table(_id(connection, name))
        except NotFound:
            run_sql(connection, f"CREATE VIEW {name} AS\n{select}")
        else:
            view.view_query = select
            client.update_table(view, ["view_query"])


def _driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection


def _id(connection: sa.Connection, name: str) -> str:
    """What the API calls the table that has this name in SQL."""
    url, parts = connection.engine.url, name.replace("`", "").split(".")
    return ".".join([str(url.host), str(url.database)][: 3 - len(parts)] + parts)


def _is_rate_limit(error: Exception) -> bool:
    return any(cause.get("reason") == "rateLimitExceeded" for cause in getattr(error, "errors", ()))


def _execute_as_written(cursor: Any, statement: str, _context: object) -> bool:
    cursor.execute(statement.replace("%", "%%"))  # the driver halves them, even with nothing to bind
    return True


def _has_dataset(connection: sa.Connection, schema_name: str, **_: Any) -> bool:
    """The dialect's own finds none in another project."""
    from google.api_core.exceptions import NotFound

    try:
        return bool(_driver(connection)._client.get_dataset(schema_name))
    except NotFound:
        return False


def _emulator_client(url: sa.URL) -> Any:
    """For ?emulator=PORT: bqemulator on this machine. It looks for no login, and never calls Google."""
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    client = bigquery.Client(
        url.host,
        AnonymousCredentials(),  # type: ignore[no-untyped-call]
        client_options={"api_endpoint": f"http://127.0.0.1:{int(str(url.query['emulator']))}"},
        default_query_job_config=bigquery.QueryJobConfig(default_dataset=f"{url.host}.{url.database}"),
    )
    # The emulator's own shortcut for quick queries reports no errors, and ignores the dataset.
    vars(client)["query_and_wait"] = lambda sql, job_config=None, **_: client.query(sql, job_config).result()
    return client


def _regrouped(batches: Iterable["pa.RecordBatch"], size: int) -> Iterator["pa.Table"]:
    """The server chooses the size of its batches, and ours are Spark's units of work."""
    import pyarrow as pa

    waiting = None
    for table in (pa.Table.from_batches([batch]) for batch in batches):
        waiting = table if waiting is None else pa.concat_tables([waiting, table])
        while waiting.num_rows > size:
            yield waiting[:size].combine_chunks()
            waiting = waiting[size:]
    if waiting is not None:
        yield waiting.combine_chunks()
