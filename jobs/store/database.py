"""Reads and writes our tables: small ones as records, and large ones as Arrow."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sa

from ..warehouse.connection import Warehouse
from ..warehouse.types import IdType
from .tables import Record, define_tables

if TYPE_CHECKING:
    import pyarrow as pa  # imported late, so that `churn status` starts quickly

R = TypeVar("R", bound=Record)
Select = sa.Select[*tuple[Any, ...]]
Condition = sa.ColumnElement[bool]


class Database:
    def __init__(self, warehouse: Warehouse, id_type: IdType) -> None:
        self.warehouse, self.id_type = warehouse, id_type
        self.tables = define_tables(warehouse.schema, id_type)

    def columns(self, kind: type[Record]) -> Any:
        return self.tables[kind].c

    def find(
        self, kind: type[R], *where: Condition, order_by: str = "", limit: int | None = None, **equal: object
    ) -> list[R]:
        """`order_by` lists columns, with - before those that descend. By default, rows are in key order."""
        table = self.tables[kind]
        order = [table.c[name[1:]].desc() if name[0] == "-" else table.c[name] for name in order_by.split()]
        select = (
            sa.select(table)
            .where(*where)
            .filter_by(**equal)
            .order_by(*order or table.primary_key)
            .limit(limit)
        )
        return [kind(**row._mapping) for row in self.warehouse.rows(select)]

    def first(self, kind: type[R], *where: Condition, order_by: str = "", **equal: object) -> R | None:
        return next(iter(self.find(kind, *where, order_by=order_by, limit=1, **equal)), None)

    def select(self, kind: type[Record], columns: str, *where: Condition, **equal: object) -> Select:
        table = self.tables[kind]
        return sa.select(*table.c[*columns.split()]).select_from(table).where(*where).filter_by(**equal)

    def batches(self, *selects: Select) -> Iterator["pa.Table"]:
        """With the same Arrow types from every engine. There is always a first batch."""
        from .arrow import typed

        for select in selects:
            for batch in self.warehouse.stream_select(select):
                yield typed(batch.columns, select, self.id_type)

    def arrow(self, *selects: Select) -> "pa.Table":
        import pyarrow as pa

        return pa.concat_tables(self.batches(*selects)).combine_chunks()

    @contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        with self.warehouse.transaction() as connection:
            yield Transaction(self, connection)


@dataclass(frozen=True)
class Transaction:
    database: Database
    connection: sa.Connection

    def insert(self, *records: Record) -> None:
        if records:
            self.connection.execute(self.database.tables[type(records[0])].insert(), list(map(vars, records)))

    def load(self, kind: type[Record], batches: Iterable["pa.RecordBatch"]) -> None:
        self.database.warehouse.write(self.connection, self.database.tables[kind], batches)

    def load_records(self, records: Sequence[Record]) -> None:
        """As `insert`, for hundreds of rows."""
        import pyarrow as pa

        if records:
            self.load(type(records[0]), [pa.RecordBatch.from_pylist(list(map(vars, records)))])

    def update(
        self, kind: type[Record], values: Mapping[str, object], *where: Condition, **equal: object
    ) -> int:
        """Returns the rows changed, which some drivers give as -1."""
        update = self.database.tables[kind].update().where(*where).filter_by(**equal)
        return self.connection.execute(update.values(dict(values))).rowcount

    def delete(self, kind: type[Record], *where: Condition, **equal: object) -> None:
        self.connection.execute(self.database.tables[kind].delete().where(*where).filter_by(**equal))
