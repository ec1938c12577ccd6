"""A state database apart from the warehouse: making it, knowing it again, and moving the state to it.

The warehouse names its state database by a random id. Two hosts with different state would not share locks,
models or the list of forgotten customers, so the one that does not match is refused.
"""

from contextlib import ExitStack

import sqlalchemy as sa

from ..console import log
from ..errors import UsageError
from ..warehouse.connection import Warehouse, ensure_schema, has_table
from .database import Database
from .layout import VERSION_TABLE, drop_all, drop_unused, run_migrations
from .records import Owner, Run, State
from .tables import Record

_LOCKS = ("score", "validate", "retrain")


def holds_state(place: Warehouse, warehouse: Warehouse, owner: Owner) -> bool:
    if place is warehouse:
        return owner.state_id is None
    return owner.state_id is not None and _first(place, State.table_name, "state_id") == owner.state_id


def state_is_elsewhere(warehouse: Warehouse) -> UsageError:
    return UsageError(
        f"The churn tables in {warehouse.label} keep their state in another database than {warehouse.state.label}. "
        "Set state.url as it was when they were last used. If that database is lost, restore it from a backup, "
        "or start again in a new warehouse.schema."
    )


def create_state(database: Database) -> None:
    """For a warehouse that has none of our tables yet."""
    state = database.state
    if _first(state, Run.table_name, "run_id") or _first(state, Owner.table_name, "name"):
        raise _is_taken(state)
    drop_all(database, state)  # what an interrupted attempt left
    with state.transaction() as connection:
        run_migrations(state, connection, database.id_type)
    if _first(database.warehouse, State.table_name, "state_id") == _first(
        state, State.table_name, "state_id"
    ):
        drop_all(database, state)
        raise UsageError("state.url and state.schema name the warehouse's own schema. Leave them out.")
    drop_unused(database, state)


def move_state(old: Database) -> Database:
    """Until the warehouse names the new database, the old one counts, and it is unchanged."""
    new = Database(old.warehouse, old.id_type)
    kinds = [kind for kind in old.tables if kind.is_state and kind is not State]
    with ExitStack() as locks:
        for name in _LOCKS:
            locks.enter_context(old.state.lock(name))
        locks.enter_context(old.layout_lock())
        if old.manifest:
            old.manifest.finish_pending()
        if not holds_state(new.state, old.warehouse, old.find(Owner)[0]):
            _copy_state(old, new, kinds)
            with old.transaction() as transaction:
                transaction.update(Owner, {"state_id": new.find(State)[0].state_id})
                for kind in kinds:  # `churn forget` would no longer find these copies
                    transaction.delete(kind)
        with new.transaction() as transaction:
            transaction.update(State, {"writer": None}, writer=old.find(State)[0].state_id)
    drop_unused(new, old.state)
    log.warning("The state has moved from %s to %s.", old.state.label, new.state.label)
    return new


def _copy_state(old: Database, new: Database, kinds: list[type[Record]]) -> None:
    """The copy is marked with its source, so that only a second attempt at the same move may replace it."""
    source_id = old.find(State)[0].state_id
    if _first(new.state, State.table_name, "writer") == source_id:
        drop_all(new, new.state)
    with new.transaction() as transaction:
        ensure_schema(transaction.state, new.state.schema)
        if has_table(transaction.state, new.state.schema, VERSION_TABLE):
            raise _is_taken(new.state)
        run_migrations(new.state, transaction.state, new.id_type)
        transaction.update(State, {"writer": source_id})
    drop_unused(new, new.state)
    with old.state.engine.connect() as source, new.transaction() as transaction:
        for kind in kinds:
            transaction.delete(kind)
            for rows in source.execute(sa.select(old.tables[kind])).mappings().partitions(10_000):
                transaction.insert(*(kind(**row) for row in rows))


def _is_taken(state: Warehouse) -> UsageError:
    return UsageError(
        f"{state.label} already holds churn tables that do not belong to this warehouse and schema. "
        "Set state.url or state.schema to an empty one."
    )


def _first(place: Warehouse, table: str, column: str) -> object:
    with place.engine.connect() as connection:
        if not has_table(connection, place.schema, table):
            return None
        return connection.scalar(sa.select(sa.table(table, sa.column(column), schema=place.schema)).limit(1))
