"""A user's own table: its name, and writing it so that a failure leaves the old table as it was."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import sqlalchemy as sa

from ..errors import UsageError
from .connection import Warehouse, ensure_schema, has_table
from .engines.generic import run_sql
from .types import LocalDateTime, LongText

_COLUMN_TYPES: dict[pa.DataType, sa.types.TypeEngine[Any]] = {
    pa.bool_(): sa.Boolean(),
    pa.int64(): sa.BigInteger(),
    pa.float64(): sa.Double(),
    pa.date32(): sa.Date(),
    pa.timestamp("us"): LocalDateTime,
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

    def exists(self, connection: sa.Connection) -> bool:
        return has_table(connection, self.schema, self.name)


def define_table(name: TableName, columns: pa.Schema) -> sa.Table:
    fields = (sa.Column(field.name, _COLUMN_TYPES[field.type]) for field in columns)
    return sa.Table(name.name, sa.MetaData(), *fields, schema=name.schema)


def refuse_taken(connection: sa.Connection, name: TableName, replace: bool) -> None:
    if not name.exists(connection):
        return
    if name.name.lower() in map(str.lower, sa.inspect(connection).get_view_names(name.schema)):
        raise UsageError(f"{name} is a view, which is never replaced. Choose another --table.")
    if not replace:
        raise UsageError(
            f"The table {name} already exists. Give --replace to replace it, or another --table."
        )


def write_table(
    warehouse: Warehouse,
    name: TableName,
    columns: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    *,
    replace: bool = False,
) -> None:
    with warehouse.transaction() as connection:
        ensure_schema(connection, name.schema)
    if not warehouse.dialect.ddl_rolls_back:
        _write_and_swap(warehouse, name, columns, batches, replace)
        return
    table = define_table(name, columns)
    with warehouse.transaction() as connection:
        refuse_taken(connection, name, replace)
        if not name.exists(connection):
            table.create(connection)
        elif _has_same_columns(connection, table):
            connection.execute(table.delete())  # which keeps its grants, its indexes and the views on it
        else:
            _drop(connection, table)
            table.create(connection)
        warehouse.write(connection, table, batches)
        warehouse.dialect.after_load(connection, name.sql(warehouse))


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
            warehouse.dialect.create_table(connection, staged)
        with warehouse.transaction() as connection:
            warehouse.write(connection, staged, batches)
        with warehouse.transaction() as connection:
            target, incoming, outgoing = (table.sql(warehouse) for table in (name, new, old))
            refuse_taken(connection, name, replace)
            if not name.exists(connection):
                warehouse.dialect.rename_table(connection, incoming, target)
                return
            warehouse.dialect.swap_tables(connection, target, incoming, outgoing)
            run_sql(connection, f"DROP TABLE IF EXISTS {outgoing}")
    except BaseException:
        with suppress(sa.exc.DBAPIError), warehouse.transaction() as connection:
            staged.drop(connection)
        raise
