"""What most engines have in common. Arrow is imported late, so that `churn status` starts quickly."""

import datetime as dt
import json
import re
import uuid
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ...errors import UsageError
from ..locks import FileLock, Lease, Lock

if TYPE_CHECKING:
    import pyarrow as pa

    from ..connection import Warehouse

BATCH_CELLS = 1_000_000
STAGED_RESULTS = "results"


class Dialect:
    sqlglot_name: str
    driver_remedy = "leave the driver out of it"
    keeps_comments = False
    # Without them, each statement commits alone and keys are not enforced. See store/manifest.py.
    has_transactions = True
    parallel_loads = 1  # tables that are appended to at once, where there are no transactions
    ddl_rolls_back = False
    isolation_level: str | None = None  # the server's own
    lock: type[Lock] = Lease
    unfit_in_names = re.compile("[\x00-\x1f]")  # what a column's name cannot hold

    # Format strings for generated SQL. A day number counts the days since 1970-01-01.
    as_date = "CAST({0} AS DATE)"
    zoned_as_date = "CAST({0} AT TIME ZONE 'UTC' AS DATE)"
    yyyymmdd_as_date = "TO_DATE(CAST(NULLIF(CAST({0} AS BIGINT), 0) AS VARCHAR), 'YYYYMMDD')"
    day_number = "({0} - DATE '1970-01-01')"
    from_day_number = "(DATE '1970-01-01' + CAST({0} AS INTEGER))"
    as_float = "CAST({0} AS DOUBLE PRECISION)"
    as_text = "CAST({0} AS VARCHAR)"
    text_key = "{0}"  # text in a form that joins quickly and exactly
    longest_key: int | None = None  # characters that `text_key` is sure to tell apart
    select_with_windows = "{0}"
    dates_are_text = False

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        return url

    def default_schema(self, url: sa.URL) -> str | None:
        """For an engine whose views must name the schema of each table."""
        return None

    def create_engine(self, url: sa.URL, connect_args: dict[str, Any]) -> sa.Engine:
        return sa.create_engine(
            url,
            connect_args=connect_args,
            hide_parameters=True,
            pool_pre_ping=True,
            isolation_level=self.isolation_level,
        )

    def date_literal(self, day: dt.date) -> str:
        return f"CAST('{day.isoformat()}' AS DATE)"

    def text_literal(self, text: str) -> str:
        from sqlglot import exp

        return exp.Literal.string(text).sql(self.sqlglot_name)

    def json_text(self, column: str, key: str) -> str:
        """SQL for the text under a key, in a text column that holds a JSON object."""
        return f"JSON_VALUE({column}, {self.text_literal('$.' + json.dumps(key, ensure_ascii=False))})"

    @abstractmethod
    def bucket(self, column: str, buckets: int) -> str:
        """SQL for a number from 0 to `buckets` - 1 that depends on the column's value alone."""

    def before_generated(self, connection: sa.Connection) -> None:
        """Settings for the transaction of one generated query."""

    def read(self, connection: sa.Connection, sql: str, id_column: str | None) -> Iterator["pa.Table"]:
        streaming = connection.execution_options(no_parameters=True, stream_results=True)
        with streaming.exec_driver_sql(sql) as result:
            yield from batches_from(result, list(result.keys()))

    @abstractmethod
    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        """Append the batches, which may lack some of the table's columns."""

    def create_table(self, connection: sa.Connection, table: sa.Table, *, partition_by: str = "") -> None:
        """Where it can, the engine keeps the rows of each `partition_by` value together."""
        table.create(connection)

    def replace_view(self, connection: sa.Connection, name: str, select: str) -> None:
        """In place, because dropping a view drops its grants."""
        run_sql(connection, f"CREATE OR REPLACE VIEW {name} AS\n{select}")

    def rename_table(self, connection: sa.Connection, old: str, new: str) -> None:
        run_sql(connection, f"ALTER TABLE {old} RENAME TO {new}")

    def swap_tables(self, connection: sa.Connection, target: str, incoming: str, outgoing: str) -> None:
        """Rename `incoming` to `target`. The old table may be left as `outgoing`."""
        self.rename_table(connection, target, outgoing)
        try:
            self.rename_table(connection, incoming, target)
        except BaseException:
            self.rename_table(connection, outgoing, target)
            raise

    def set_bi_rights(
        self, warehouse: "Warehouse", connection: sa.Connection, readable: dict[str, bool]
    ) -> None:
        """Where deploy/ sets up a BI role, say which of our tables and views it may read."""

    def after_load(self, connection: sa.Connection, table: str) -> None:
        """Maintenance in the transaction that filled a user's table."""

    def after_publish(self, warehouse: "Warehouse", tables: Sequence[sa.Table]) -> None:
        """Maintenance once a night is committed."""

    def clear_staging(self, warehouse: "Warehouse") -> None:
        """Remove the files of results that a killed run left on their way to the warehouse."""

    def after_erasure(self, warehouse: "Warehouse") -> None:
        """Clear deleted rows out of the engine's own files, where that is ours to do."""


class FileDialect(Dialect):
    """A warehouse that is one file on this machine."""

    ddl_rolls_back = True
    lock = FileLock

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        if url.database in (None, "", ":memory:"):
            raise UsageError(
                f"The warehouse URL names no file. Write it like {url.drivername}:///warehouse.db."
            )
        path = folder / Path(url.database or "").expanduser()
        if not (create or path.exists()):
            raise UsageError(
                f"There is no warehouse at {path}. Check the URL, or make one with `churn load`."
            )
        return url.set(database=str(path))


def staged_name(table: sa.Table) -> str:
    """A new file for a load. Users' own tables are loaded under no lock, so their files are kept apart."""
    return f"{STAGED_RESULTS if 'write_id' in table.c else 'loads'}/{uuid.uuid4().hex}.parquet"


def run_sql(connection: sa.Connection, sql: str) -> sa.CursorResult[Any]:
    """Run SQL text as it is, with no placeholders."""
    return connection.exec_driver_sql(sql, execution_options={"no_parameters": True})


def quoted(dialect: sa.Dialect, name: str) -> str:
    """A name as it is written in SQL text."""
    text = dialect.identifier_preparer.quote(name)
    # SQLAlchemy doubles percent signs for drivers that bind with them. Our SQL text binds nothing.
    return text.replace("%%", "%") if text.count("%") > name.count("%") else text


def table_name(dialect: sa.Dialect, table: sa.Table) -> str:
    return ".".join(quoted(dialect, part) for part in (*(table.schema or "").split("."), table.name) if part)


def insert_into(connection: sa.Connection, table: sa.Table, columns: Iterable[str]) -> str:
    names = ", ".join(quoted(connection.dialect, column) for column in columns)
    return f"INSERT INTO {table_name(connection.dialect, table)} ({names})"


def batch_rows(columns: int) -> int:
    """A batch is also Spark's unit of work, so even a narrow table needs several."""
    return max(1000, BATCH_CELLS // max(columns, 20))


def batches_from(cursor: Any, names: list[str]) -> Iterator["pa.Table"]:
    import pyarrow as pa

    from churn_models.data.frames import as_array

    # Not `fetchmany`: a single Redshift node gives at most 1,000 rows at a time, as SQLAlchemy's iterator asks.
    size, all_rows = batch_rows(len(names)), iter(cursor)
    rows = list(islice(all_rows, size))
    if not rows:
        yield pa.Table.from_arrays([pa.nulls(0)] * len(names), names=names)
    while rows:
        yield pa.Table.from_arrays([as_array(values) for values in zip(*rows, strict=True)], names=names)
        rows = list(islice(all_rows, size))
