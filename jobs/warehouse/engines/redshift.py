"""Redshift: a cursor in, and COPY from S3 out, or multi-row INSERTs where there is no bucket."""

import hashlib
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from ...errors import UsageError
from .generic import STAGED_RESULTS, Dialect, insert_into, run_sql, staged_name

if TYPE_CHECKING:
    import pyarrow as pa

    from ..connection import Warehouse

_LONGEST = 65535  # bytes
_TABLES = sa.table("svv_tables", *map(sa.column, ("table_schema", "table_name", "table_type")))


@compiles(sa.String, "redshift")
@compiles(sa.Text, "redshift")
def _text(kind: sa.String, compiler: Any, **options: Any) -> str:
    """Lengths are in bytes, and TEXT would mean 256."""
    return f"VARCHAR({4 * kind.length if kind.length else _LONGEST})"


class Redshift(Dialect):
    sqlglot_name = "redshift"
    driver_remedy = "install this package's `redshift` extra"
    has_transactions = False  # it has them, but enforces no keys and is slow at small updates
    ddl_rolls_back = True
    as_text = f"CAST({{0}} AS VARCHAR({_LONGEST}))"

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        if not str(url.query.get("staging", "s3://")).startswith("s3://"):
            raise UsageError("In a Redshift URL, staging names a folder on S3: ?staging=s3://bucket/churn.")
        return url.set(drivername="redshift+psycopg2", port=url.port or 5439)

    def default_schema(self, url: sa.URL) -> str | None:
        return "public"

    def create_engine(self, url: sa.URL, connect_args: dict[str, Any]) -> sa.Engine:
        self._staging, self._role = (str(url.query.get(key, "")) for key in ("staging", "iam_role"))
        defaults = {"connect_timeout": 15, "application_name": "churn", "keepalives_idle": 60}
        unset = {key: value for key, value in defaults.items() if key not in url.query}
        engine = super().create_engine(
            url.difference_update_query(["staging", "iam_role"]), unset | connect_args
        )
        # The dialect's own paste names into SQL unescaped, and miss one that is given with capitals.
        vars(engine.dialect).update(
            has_table=lambda connection, name, schema, **_: name.lower() in _names(connection, schema),
            get_table_names=lambda connection, schema, **_: _names(connection, schema, "TABLE"),
            get_view_names=lambda connection, schema, **_: _names(connection, schema, "VIEW"),
            has_schema=_has_schema,
            get_columns=_columns,
        )
        return engine

    def json_text(self, column: str, key: str) -> str:
        return f"NULLIF(JSON_EXTRACT_PATH_TEXT({column}, {self.text_literal(key)}), '')"

    def bucket(self, column: str, buckets: int) -> str:
        return f"ABS(MOD(FNV_HASH({column}), {buckets}))"

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        from .values import value_lists

        if self._staging:
            self._copy(connection, table, batches)
            return
        for batch in batches:
            insert = insert_into(connection, table, batch.schema.names)
            for values in value_lists(batch, most_bytes=2**22, backslash_escapes=True):  # the limit is 16 MB
                run_sql(connection, f"{insert} VALUES {values}")

    def _copy(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        import fsspec

        from .parquet import parquet_file

        path, s3 = (
            f"{self._folder(connection.engine.url, table.schema)}/{staged_name(table)}",
            fsspec.filesystem("s3"),
        )
        target = insert_into(connection, table, table.c.keys()).removeprefix("INSERT INTO ")
        role = self.text_literal(self._role) if self._role else "default"
        try:
            with parquet_file(table, batches) as file, s3.open(path, "wb") as uploaded:
                shutil.copyfileobj(file, uploaded)
            run_sql(
                connection, f"COPY {target} FROM {self.text_literal(path)} IAM_ROLE {role} FORMAT AS PARQUET"
            )
        finally:
            with suppress(OSError):
                s3.rm_file(path)

    def clear_staging(self, warehouse: "Warehouse") -> None:
        if self._staging:
            import fsspec

            s3 = fsspec.filesystem("s3", use_listings_cache=False)
            for path in s3.find(f"{self._folder(warehouse.url, warehouse.schema)}/{STAGED_RESULTS}"):
                s3.rm_file(path)

    def _folder(self, url: sa.URL, schema: str | None) -> str:
        """Projects may share a bucket's folder, and must not clear each other's files."""
        place = repr((url.host, url.database, schema or self.default_schema(url))).encode()
        return f"{self._staging.rstrip('/')}/{hashlib.sha256(place).hexdigest()[:12]}"

    def create_table(self, connection: sa.Connection, table: sa.Table, *, partition_by: str = "") -> None:
        create = str(sa.schema.CreateTable(table).compile(connection)).rstrip()
        connection.exec_driver_sql(create + f" SORTKEY ({partition_by})" * bool(partition_by))

    def replace_view(self, connection: sa.Connection, name: str, select: str) -> None:
        """Only a late-binding view can gain a column in place."""
        super().replace_view(connection, name, f"{select}\nWITH NO SCHEMA BINDING")


def _in_schema(schema: str | None) -> sa.ColumnElement[bool]:
    return sa.func.lower(sa.column("table_schema")) == (schema or "public").lower()


def _names(connection: sa.Connection, schema: str | None, kind: str = "") -> list[str]:
    select = sa.select(_TABLES.c.table_name).where(_in_schema(schema), _TABLES.c.table_type.endswith(kind))
    return list(connection.scalars(select))


def _has_schema(connection: sa.Connection, schema: str, **_: Any) -> bool:
    return schema.lower() in run_sql(connection, "SELECT nspname FROM pg_namespace").scalars().all()


def _columns(connection: sa.Connection, name: str, schema: str | None, **_: Any) -> list[dict[str, Any]]:
    columns = sa.table(
        "svv_columns", *map(sa.column, ("column_name", "data_type", "character_maximum_length"))
    )
    select = sa.select(columns).where(_in_schema(schema), sa.column("table_name") == name.lower())
    kinds: Any = connection.dialect.ischema_names  # type: ignore[attr-defined]
    return [
        {"name": column, "type": sa.VARCHAR(length) if length else kinds.get(kind, sa.VARCHAR)()}
        for column, kind, length in connection.execute(select.order_by(sa.column("ordinal_position")))
    ]
