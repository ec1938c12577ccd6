"""The two ways to change our tables: in place, inside a transaction; or by appending, out of sight."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain, count
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.sql.visitors import replacement_traverse

from ..warehouse.connection import Warehouse
from .manifest import Manifest, Write

if TYPE_CHECKING:
    import pyarrow as pa  # imported late, so that `churn status` starts quickly

Select = sa.Select[*tuple[Any, ...]]
Condition = sa.ColumnElement[bool]
Loads = Mapping[sa.Table, Iterable["pa.RecordBatch"]]
Rows = Sequence[Mapping[str, object]]


def as_batch(rows: Rows) -> "pa.RecordBatch":
    """Without the columns that hold no value, and so have no type."""
    import pyarrow as pa

    batch = pa.RecordBatch.from_pylist(rows)
    return batch.select([field.name for field in batch.schema if field.type != pa.null()])


@dataclass(frozen=True)
class InPlaceWriter:
    warehouse: Warehouse
    connection: sa.Connection

    def connect(self) -> AbstractContextManager[sa.Connection]:
        return nullcontext(self.connection)

    def insert(self, table: sa.Table, rows: Rows) -> None:
        self.connection.execute(table.insert(), rows)

    def insert_from(self, table: sa.Table, select: Select) -> None:
        self.connection.execute(table.insert().from_select(select.selected_columns.keys(), select))

    def load(self, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        self.warehouse.write(self.connection, table, batches)

    def load_all(self, loads: Loads) -> None:
        for table, batches in loads.items():
            self.load(table, batches)

    def update(self, table: sa.Table, values: Mapping[str, object], where: Condition) -> int:
        return self.connection.execute(table.update().where(where).values(dict(values))).rowcount

    def delete(self, table: sa.Table, where: Condition) -> None:
        self.connection.execute(table.delete().where(where))

    def erase(self, table: sa.Table, where: Condition) -> int:
        found = self.connection.scalar(sa.select(sa.func.count()).select_from(table).where(where))
        if found:
            self.delete(table, where)
        return found or 0


class AppendingWriter:
    """To change some rows, it hides the writes that hold them, and writes again what is to stay."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest, self._warehouse = manifest, manifest.warehouse
        self._name, self._before = manifest.begin()
        self._shown, self._written, self._numbers = set(self._before), set[Write](), count(1)

    def connect(self) -> AbstractContextManager[sa.Connection]:
        return self._warehouse.transaction()

    def insert(self, table: sa.Table, rows: Rows) -> None:
        self.load(table, [as_batch(rows)])

    def insert_from(self, table: sa.Table, select: Select) -> None:
        rows = self._manifest.rows[table.name]
        select = select.add_columns(sa.literal(self._new_write(table)).label("write_id"))
        with self.connect() as connection:
            InPlaceWriter(self._warehouse, connection).insert_from(rows, select)

    def load(self, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        import pyarrow as pa

        filled: Iterator[pa.RecordBatch] = (batch for batch in batches if batch.num_rows)
        if (first := next(filled, None)) is not None:
            write_id = self._new_write(table)
            marked = (
                batch.append_column("write_id", pa.repeat(write_id, batch.num_rows))
                for batch in chain([first], filled)
            )
            with self.connect() as connection:
                self._warehouse.write(connection, self._manifest.rows[table.name], marked)

    def load_all(self, loads: Loads) -> None:
        from .parallel import load_in_parallel

        load_in_parallel(self.load, loads, self._warehouse.dialect.parallel_loads)

    def update(self, table: sa.Table, values: Mapping[str, object], where: Condition) -> int:
        rows, matches = self._on_rows(table, where)
        changed = {
            name: sa.case((matches, sa.literal(value, rows.c[name].type)), else_=rows.c[name]).label(name)
            for name, value in values.items()
        }
        if touched := self._hide(table, where):
            columns = (changed.get(column.name, column) for column in rows.c[:-1])
            self.insert_from(table, sa.select(*columns).where(rows.c.write_id.in_(touched)))
        return -1

    def delete(self, table: sa.Table, where: Condition) -> None:
        rows, matches = self._on_rows(table, where)
        if touched := self._hide(table, where):
            stays = rows.c.write_id.in_(touched) & (sa.case((matches, 1), else_=0) == 0)
            if self._warehouse.rows(sa.select(rows.c.write_id).where(stays).limit(1)):
                self.insert_from(table, sa.select(*rows.c[:-1]).where(stays))

    def erase(self, table: sa.Table, where: Condition) -> int:
        with self.connect() as connection:
            return InPlaceWriter(self._warehouse, connection).erase(*self._on_rows(table, where))

    def commit(self, state: sa.Connection) -> None:
        self._manifest.commit(
            state, self._name, before=self._before, after=self._shown, written=self._written
        )

    def _new_write(self, table: sa.Table) -> str:
        write = Write(table.name, f"{self._name}-{next(self._numbers)}")
        self._shown.add(write)
        self._written.add(write)
        return write.write_id

    def _hide(self, table: sa.Table, where: Condition) -> list[str]:
        """Returns the ids of the shown writes that hold such rows."""
        if not any(write.table_name == table.name for write in self._shown):
            return []
        rows, matches = self._on_rows(table, where)
        found = self._warehouse.rows(sa.select(rows.c.write_id).where(matches).distinct())
        touched = self._shown & {Write(table.name, write_id) for (write_id,) in found}
        self._shown -= touched
        return sorted(write.write_id for write in touched)

    def _on_rows(self, table: sa.Table, where: Condition) -> tuple[sa.Table, Condition]:
        """The table behind a view, and the same condition on it."""
        rows = self._manifest.rows[table.name]

        def swap(element: Any, **_: Any) -> Any:
            return rows.c[element.name] if getattr(element, "table", None) is table else None

        return rows, replacement_traverse(where, {}, swap)


Writer = InPlaceWriter | AppendingWriter
