"""Databricks SQL with Unity Catalog: Arrow batches in, and Parquet through a volume out."""

import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from ...errors import UsageError
from .generic import STAGED_RESULTS, Dialect, batch_rows, insert_into, quoted, run_sql, staged_name

if TYPE_CHECKING:
    import pyarrow as pa

    from ..connection import Warehouse

VOLUME = "churn_staging"
_NEEDS_ESCAPE = re.compile(r"[^A-Za-z0-9_ -]")


@compiles(sa.BindParameter, "databricks")
def _lists_as_literals(bind: sa.BindParameter[Any], compiler: Any, **options: Any) -> str:
    """A statement may bind only 256 values, and a list of ids or dates can be longer."""
    return str(
        compiler.visit_bindparam(bind, **options | ({"literal_execute": True} if bind.expanding else {}))
    )


def _with_exact_literals(compiler: Any) -> type:
    """Neither the driver nor the server then finds a placeholder, a variable or a quote in a user's text."""

    def render(self: Any, value: object, kind: object) -> object:
        if isinstance(value, str) and _NEEDS_ESCAPE.search(value):
            return "'" + _NEEDS_ESCAPE.sub(lambda found: f"\\U{ord(found[0]):08x}", value) + "'"
        return compiler.render_literal_value(self, value, kind)

    return type("ExactLiterals", (compiler,), {"render_literal_value": render})


class Databricks(Dialect):
    sqlglot_name = "databricks"
    driver_remedy = "install this package's `databricks` extra"
    has_transactions = False

    zoned_as_date = "CAST({0} AS DATE)"  # the session is in UTC
    yyyymmdd_as_date = "CAST(TRY_TO_TIMESTAMP(CAST(CAST({0} AS BIGINT) AS STRING), 'yyyyMMdd') AS DATE)"
    day_number = "UNIX_DATE({0})"
    from_day_number = "DATE_FROM_UNIX_DATE(CAST({0} AS INT))"
    as_float = "CAST({0} AS DOUBLE)"
    as_text = "CAST({0} AS STRING)"

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        if not (url.host and all(map(url.query.get, ("http_path", "catalog", "schema")))):
            raise UsageError(
                "A Databricks URL needs an HTTP path, a catalog and a schema. Write it like "
                "databricks://token:TOKEN@host?http_path=/sql/1.0/warehouses/ID&catalog=main&schema=churn."
            )
        if "." in (schema or ""):
            raise UsageError("On Databricks, the URL names the catalog. Give the schema without one.")
        return url

    def create_engine(self, url: sa.URL, connect_args: dict[str, Any]) -> sa.Engine:
        if not (url.password or connect_args):  # the driver would open a browser, and wait
            raise UsageError("A Databricks URL needs a token, as in databricks://token:TOKEN@host.")
        session = {**connect_args.get("session_configuration", {}), "timezone": "UTC"}
        engine = super().create_engine(url, {**connect_args, "session_configuration": session})
        compiler = _with_exact_literals(engine.dialect.statement_compiler)
        vars(engine.dialect).update(has_schema=_has_schema, has_table=_has_table, statement_compiler=compiler)
        return engine

    def text_literal(self, text: str) -> str:
        return super().text_literal(text).replace("${", r"\u0024{")  # or it is replaced as a variable

    def json_text(self, column: str, key: str) -> str:
        return f"TRY_ELEMENT_AT(FROM_JSON({column}, 'MAP<STRING, STRING>'), {self.text_literal(key)})"

    def bucket(self, column: str, buckets: int) -> str:
        return f"PMOD(XXHASH64({column}), {buckets})"

    def read(self, connection: sa.Connection, sql: str, id_column: str | None) -> Iterator["pa.Table"]:
        cursor: Any = connection.connection.cursor()
        with cursor:
            cursor.execute(sql)
            size = batch_rows(len(cursor.description))
            yield cursor.fetchmany_arrow(size)
            while (batch := cursor.fetchmany_arrow(size)).num_rows:
                yield batch

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        """One INSERT for each file, which is atomic. The driver holds a file in memory, so none is large."""
        from .parquet import parquet_file

        place, dialect, batches = (
            _volume(connection.engine.url, table.schema),
            connection.dialect,
            iter(batches),
        )
        columns = ", ".join(quoted(dialect, column.name) for column in table.c)
        cursor: Any = connection.connection.cursor()
        with cursor:
            cursor.execute(f"CREATE VOLUME IF NOT EXISTS {'.'.join(quoted(dialect, name) for name in place)}")
            for first in batches:
                path = "/".join(["/Volumes", *place, staged_name(table)])
                try:
                    with parquet_file(table, itertools.chain([first], itertools.islice(batches, 19))) as file:
                        cursor.execute(
                            f"PUT '__input_stream__' INTO {self.text_literal(path)}", input_stream=file
                        )
                    insert = insert_into(connection, table, table.c.keys())
                    cursor.execute(f"{insert} SELECT {columns} FROM parquet.{quoted(dialect, path)}")
                finally:
                    with suppress(Exception):
                        cursor.execute(f"REMOVE {self.text_literal(path)}")

    def clear_staging(self, warehouse: "Warehouse") -> None:
        folder = "/".join(["/Volumes", *_volume(warehouse.url, warehouse.schema), STAGED_RESULTS])
        with warehouse.engine.connect() as connection:
            try:
                paths = run_sql(connection, f"LIST {self.text_literal(folder)}").scalars().all()
            except sa.exc.DBAPIError as error:
                if not re.search(r"no such|not.?found|not.exist", str(error.orig), re.IGNORECASE):
                    raise
                return  # an empty folder does not exist
            for path in paths:
                run_sql(connection, f"REMOVE {self.text_literal(folder + '/' + path.rpartition('/')[2])}")

    def create_table(self, connection: sa.Connection, table: sa.Table, *, partition_by: str = "") -> None:
        """Without column mapping, Delta refuses a name with a space or a bracket."""
        create = str(sa.schema.CreateTable(table).compile(connection)).rpartition("USING DELTA")[0]
        clustering = f" CLUSTER BY ({partition_by})" * bool(partition_by)
        # Delta keeps statistics on the first 32 columns unless it is told which, and clustering needs them.
        statistics = f", 'delta.dataSkippingStatsColumns' = '{partition_by}'" * bool(partition_by)
        properties = f"TBLPROPERTIES ('delta.columnMapping.mode' = 'name'{statistics})"
        run_sql(connection, f"{create}USING DELTA{clustering} {properties}")

    def replace_view(self, connection: sa.Connection, name: str, select: str) -> None:
        """CREATE OR REPLACE would drop the grants."""
        run_sql(connection, f"CREATE VIEW IF NOT EXISTS {name} AS\n{select}")
        run_sql(connection, f"ALTER VIEW {name} AS\n{select}")


def _volume(url: sa.URL, schema: str | None) -> list[str]:
    return [str(url.query["catalog"]), schema or str(url.query["schema"]), VOLUME]


# The dialect's own two look in one catalog, and do not escape names.
def _has_schema(connection: sa.Connection, schema_name: str, **_: Any) -> bool:
    catalog, _dot, name = schema_name.rpartition(".")
    where = f" IN {quoted(connection.dialect, catalog)}" if catalog else ""
    return name.lower() in run_sql(connection, f"SHOW SCHEMAS{where}").scalars().all()


def _has_table(connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any) -> bool:
    where = (
        " IN " + ".".join(quoted(connection.dialect, name) for name in schema.split(".")) if schema else ""
    )
    return table_name.lower() in run_sql(connection, f"SHOW TABLES{where}").scalars(1).all()
