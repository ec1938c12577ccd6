"""Reads and writes our tables: small ones as records, and large ones as Arrow."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.sql.util import find_tables

from ..warehouse.connection import Warehouse
from ..warehouse.locks import Lock
from ..warehouse.types import IdType
from .manifest import Manifest
from .records import State
from .tables import Record, define_tables
from .writers import AppendingWriter, Condition, InPlaceWriter, Select, Writer, as_batch

if TYPE_CHECKING:
    import pyarrow as pa  # imported late, so that `churn status` starts quickly

R = TypeVar("R", bound=Record)


class Database:
    """The results are in the warehouse. The state is there too, or in a database of its own."""

    def __init__(self, warehouse: Warehouse, id_type: IdType, state: Warehouse | None = None) -> None:
        self.warehouse, self.state, self.id_type = warehouse, state or warehouse.state, id_type
        self.tables = define_tables(warehouse.schema, id_type, state_schema=self.state.schema)
        self.manifest: Manifest | None = None
        if not warehouse.dialect.has_transactions:
            self.manifest = Manifest(warehouse, self.state, self.tables)

    def place_of(self, kind: type[Record]) -> Warehouse:
        return self.state if kind.is_state else self.warehouse

    def layout_lock(self) -> Lock:
        """For changing tables and views."""
        return self.state.lock("migrate", wait_seconds=120)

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
        return [kind(**row._mapping) for row in self.place_of(kind).rows(select)]

    def first(self, kind: type[R], *where: Condition, order_by: str = "", **equal: object) -> R | None:
        return next(iter(self.find(kind, *where, order_by=order_by, limit=1, **equal)), None)

    def select(self, kind: type[Record], columns: str, *where: Condition, **equal: object) -> Select:
        table = self.tables[kind]
        return sa.select(*table.c[*columns.split()]).select_from(table).where(*where).filter_by(**equal)

    def batches(self, *selects: Select) -> Iterator["pa.Table"]:
        """With the same Arrow types from every engine. There is always a first batch."""
        from .arrow import typed

        for select in selects:
            table = find_tables(select)[0]
            kind = next(kind for kind in self.tables if self.tables[kind] is table)
            for batch in self.place_of(kind).stream_select(select):
                yield typed(batch.columns, select, self.id_type)

    def arrow(self, *selects: Select) -> "pa.Table":
        import pyarrow as pa

        return pa.concat_tables(self.batches(*selects)).combine_chunks()

    @contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        """One that changes both results and state must change the results first."""
        with ExitStack() as after_state, ExitStack() as state, ExitStack() as before_state:
            yield Transaction(self, before_state, state, after_state)


@dataclass(frozen=True)
class Transaction:
    """It opens only the databases that it uses. The three stacks end in this order, with their commits."""

    database: Database
    _before_state: ExitStack
    _state: ExitStack
    _after_state: ExitStack

    @cached_property
    def state(self) -> sa.Connection:
        return self._state.enter_context(self.database.state.transaction())

    @cached_property
    def results(self) -> Writer:
        warehouse, manifest = self.database.warehouse, self.database.manifest
        if warehouse is self.database.state:
            return InPlaceWriter(warehouse, self.state)
        if not manifest:
            return InPlaceWriter(warehouse, self._before_state.enter_context(warehouse.transaction()))
        writer = AppendingWriter(manifest)
        self._after_state.enter_context(_on_success(manifest.finish_pending))
        self._before_state.enter_context(_on_success(lambda: writer.commit(self.state)))
        return writer

    def lock_state(self) -> None:
        """Other transactions that call this wait until this one ends."""
        self.update(State, {"state_id": self.database.columns(State).state_id})

    def insert(self, *records: Record) -> None:
        if records:
            self._writer(kind := type(records[0])).insert(
                self.database.tables[kind], list(map(vars, records))
            )

    def insert_from(self, kind: type[Record], select: Select) -> None:
        """`select` names its columns as the table does. It may not see this transaction's own changes."""
        self._writer(kind).insert_from(self.database.tables[kind], select)

    def load(self, kind: type[Record], batches: Iterable["pa.RecordBatch"]) -> None:
        self._writer(kind).load(self.database.tables[kind], batches)

    def load_all(self, results: Mapping[type[Record], Iterable["pa.RecordBatch"]]) -> None:
        """Several tables, at once if the warehouse gains by that."""
        self.results.load_all({self.database.tables[kind]: batches for kind, batches in results.items()})

    def load_records(self, records: Sequence[Record]) -> None:
        """As `insert`, for hundreds of rows."""
        if records:
            self.load(type(records[0]), [as_batch(list(map(vars, records)))])

    def update(
        self, kind: type[Record], values: Mapping[str, object], *where: Condition, **equal: object
    ) -> int:
        """Returns the rows changed, or -1 where that is not known."""
        return self._writer(kind).update(self.database.tables[kind], values, self._all(kind, where, equal))

    def delete(self, kind: type[Record], *where: Condition, **equal: object) -> None:
        self._writer(kind).delete(self.database.tables[kind], self._all(kind, where, equal))

    def erase(self, kind: type[Record], where: Condition) -> int:
        """As `delete`, but no hidden copy stays, and it may not roll back. Returns the rows removed."""
        return self._writer(kind).erase(self.database.tables[kind], where)

    def _writer(self, kind: type[Record]) -> Writer:
        return InPlaceWriter(self.database.state, self.state) if kind.is_state else self.results

    def _all(self, kind: type[Record], where: Iterable[Condition], equal: Mapping[str, object]) -> Condition:
        columns = self.database.columns(kind)
        return sa.and_(sa.true(), *where, *(columns[name] == value for name, value in equal.items()))


@contextmanager
def _on_success(action: Callable[[], None]) -> Iterator[None]:
    yield
    action()
