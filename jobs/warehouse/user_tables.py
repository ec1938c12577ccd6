"""A user's own table: its name, and writing it so that a failure never costs the one that was there."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from ..errors import UsageError
from .connection import Warehouse
from .dictionary import descriptions
from .engines.generic import run_sql
from .schema import VERSION_TABLE
from .tables import Tables
from .types import LongText

_MYSQL = ("mysql", "mariadb")
_DDL_ROLLS_BACK = ("sqlite", "postgresql", "duckdb")
_COLUMN_TYPES: dict[pa.DataType, sa.types.TypeEngine[Any]] = {
    pa.bool_(): sa.Boolean(),
    pa.int64(): sa.BigInteger(),
    pa.float64(): sa.Double(),
    pa.date32(): sa.Date(),
    pa.timestamp("us"): sa.DateTime().with_variant(mysql.DATETIME(fsp=6), *_MYSQL),
    pa.string(): LongText,
}


@dataclass(frozen=True)
class TableName:
    schema: str | None
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        schema, _, name = text.rpartition(".")
        if not name.strip():
            raise UsageError("--table needs a name, such as customers or analytics.customers.")
        return cls(schema or None, name)

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    def sql(self, warehouse: Warehouse) -> str:
        return ".".join(map(warehouse.quote, [*(self.schema.split(".") if self.schema else ()), self.name]))

    @property
    def is_ours(self) -> bool:
        ours = {name for _, name, _, _ in descriptions(Tables(None, "text"))}
        return self.name.lower() in ours | {VERSION_TABLE, "churn_leases"}

    def exists(self, connection: sa.Connection) -> bool:
        inspector = sa.inspect(connection)
        has_schema = self.schema is None or inspector.has_schema(self.schema)
        return has_schema and inspector.has_table(self.name, self.schema)


def define_table(name: TableName, columns: pa.Schema) -> sa.Table:
    fields = (sa.Column(field.name, _COLUMN_TYPES[field.type]) for field in columns)
    return sa.Table(name.name, sa.MetaData(), *fields, schema=name.schema)


def refuse_taken(connection: sa.Connection, name: TableName, replace: bool) -> bool:
    """Whether there is a table to replace."""
    if not name.exists(connection):
        return False
    if name.name.lower() in map(str.lower, sa.inspect(connection).get_view_names(name.schema)):
        raise UsageError(f"{name} is a view, which is never replaced. Choose another --table.")
    if not replace:
        raise UsageError(
            f"The table {name} already exists. Give --replace to replace it, or another --table."
        )
    return True


def write_table(
    warehouse: Warehouse,
    name: TableName,
    columns: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    *,
    replace: bool = False,
) -> None:
    with warehouse.transaction() as connection:
        if name.schema and not sa.inspect(connection).has_schema(name.schema):
            connection.execute(sa.schema.CreateSchema(name.schema))
    write = _write_in_place if warehouse.engine.name in _DDL_ROLLS_BACK else _write_and_swap
    write(warehouse, name, columns, batches, replace)


def _write_in_place(
    warehouse: Warehouse,
    name: TableName,
    columns: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    replace: bool,
) -> None:
    table = define_table(name, columns)
    with warehouse.transaction() as connection:
        if not refuse_taken(connection, name, replace):
            table.create(connection)
        elif _has_same_columns(connection, table):
            connection.execute(table.delete())  # which keeps its grants, its indexes and the views on it
        else:
            _drop(connection, table)
            table.create(connection)
        warehouse.write(connection, table, batches)
        if warehouse.engine.name == "postgresql":  # or the first query on it is planned blind
            run_sql(connection, f"ANALYZE {name.sql(warehouse)}")


def _has_same_columns(connection: sa.Connection, table: sa.Table) -> bool:
    present = sa.inspect(connection).get_columns(table.name, table.schema)
    return [(column["name"], column["type"].compile(connection.dialect)) for column in present] == [
        (column.name, column.type.compile(connection.dialect)) for column in table.c
    ]


def _drop(connection: sa.Connection, table: sa.Table) -> None:
    try:
        table.drop(connection)
    except sa.exc.DBAPIError as error:
        if "depend" not in str(error.orig):
            raise
        raise UsageError(
            f"The file's columns differ from those of {table.fullname}, and a view or a key depends on that "
            "table. Drop that first, or choose another --table."
        ) from None


def _write_and_swap(
    warehouse: Warehouse,
    name: TableName,
    columns: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    replace: bool,
) -> None:
    """Where DDL commits, the old table stays untouched until the new one is complete."""
    tag = uuid.uuid4().hex[:12]
    new, old = (TableName(name.schema, f"churn_load_{tag}_{role}") for role in ("new", "old"))
    staged = define_table(new, columns)
    try:
        with warehouse.transaction() as connection:
            staged.create(connection)
        with warehouse.transaction() as connection:
            warehouse.write(connection, staged, batches)
        with warehouse.transaction() as connection:
            target, incoming, outgoing = (table.sql(warehouse) for table in (name, new, old))
            if not refuse_taken(connection, name, replace):
                run_sql(connection, f"ALTER TABLE {incoming} RENAME TO {target}")
                return
            if warehouse.engine.name in _MYSQL:
                run_sql(connection, f"RENAME TABLE {target} TO {outgoing}, {incoming} TO {target}")
            else:
                _rename_in_turn(connection, target, incoming, outgoing)
            run_sql(connection, f"DROP TABLE {outgoing}")
    except BaseException:
        with suppress(sa.exc.DBAPIError), warehouse.transaction() as connection:
            staged.drop(connection)
        raise


def _rename_in_turn(connection: sa.Connection, target: str, incoming: str, outgoing: str) -> None:
    run_sql(connection, f"ALTER TABLE {target} RENAME TO {outgoing}")
    try:
        run_sql(connection, f"ALTER TABLE {incoming} RENAME TO {target}")
    except BaseException:
        run_sql(connection, f"ALTER TABLE {outgoing} RENAME TO {target}")
        raise
