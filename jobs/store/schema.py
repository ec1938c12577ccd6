"""Creates and opens our tables, and touches nothing else in the warehouse."""

import sqlalchemy as sa

from ..errors import UsageError
from ..warehouse.connection import Warehouse, ensure_schema, has_table
from ..warehouse.types import IdType
from .database import Database
from .layout import VERSION_TABLE, drop_all, layout_of, upgrade_tables
from .manifest import MANIFEST, ROWS_SUFFIX
from .records import Owner
from .state import create_state, holds_state, move_state, state_is_elsewhere
from .tables import define_tables
from .views import all_views


class NoTables(UsageError):
    def __init__(self, message: str = "There is no trained model yet. Run `churn retrain` first.") -> None:
        super().__init__(message)


def open_tables(warehouse: Warehouse, project_name: str, *, upgrade: bool = True) -> Database:
    """With `upgrade`, tables of an earlier release are upgraded, and the state moves to a new state.url."""
    owner = read_owner(warehouse, project_name)
    if owner is None:
        raise NoTables
    places = dict.fromkeys([warehouse.state, warehouse.default_state])
    state = next((place for place in places if holds_state(place, warehouse, owner)), None)
    if state is None:
        raise state_is_elsewhere(warehouse)
    database = Database(warehouse, owner.id_type, state)
    is_outdated, must_move = owner.layout != layout_of(database), state is not warehouse.state
    if (is_outdated or must_move) and not upgrade:
        raise UsageError(
            f"{'The churn tables are from another release' if is_outdated else 'state.url is new'}, and this "
            "command changes nothing in the warehouse. Run `churn status` first, which upgrades the tables."
        )
    if is_outdated:
        with database.layout_lock():
            upgrade_tables(database, project_name)
    return move_state(database) if must_move else database


def read_owner(warehouse: Warehouse, project_name: str) -> Owner | None:
    """Refuses the tables of another project."""
    with warehouse.engine.connect() as connection:
        if not all(
            has_table(connection, warehouse.schema, name) for name in (_mark(warehouse), Owner.table_name)
        ):
            return None
        # Not by its columns: those of an earlier or a later release differ.
        everything = sa.select(sa.text("*")).select_from(define_tables(warehouse.schema)[Owner])
        row = connection.execute(everything).mappings().first()
    if row is None:
        return None
    if row["name"] != project_name:
        raise UsageError(
            f"The churn tables in {warehouse.label} belong to the project {row['name']!r}, not {project_name!r}. "
            "Give this project its own warehouse.schema (on SQLite, its own file)."
        )
    return Owner(name=row["name"], id_type=row["id_type"], layout=row["layout"], state_id=row.get("state_id"))


def create_tables(warehouse: Warehouse, project_name: str, id_type: IdType) -> None:
    """Does nothing if the project has them already."""
    if read_owner(warehouse, project_name):
        return
    for place in dict.fromkeys([warehouse, warehouse.state]):
        _refuse_taken_names(place, "warehouse" if place is warehouse else "state")
    database = Database(warehouse, id_type)
    with database.layout_lock():
        if database.state is not warehouse and not read_owner(warehouse, project_name):
            create_state(database)
        upgrade_tables(database, project_name)


def drop_tables(database: Database) -> None:
    for place in dict.fromkeys([database.warehouse, database.state]):
        drop_all(database, place)


def our_names(warehouse: Warehouse | None = None) -> set[str]:
    """Our tables and views; with `warehouse`, also those that only its engine needs."""
    kinds = define_tables()
    names = {*(kind.table_name for kind in kinds), *(view.name for view in all_views())}
    if warehouse and not warehouse.dialect.has_transactions:
        names |= {MANIFEST, *(kind.table_name + ROWS_SUFFIX for kind in kinds if not kind.is_state)}
    return names


def _mark(place: Warehouse) -> str:
    """The table that we make first."""
    return VERSION_TABLE if place.dialect.has_transactions else MANIFEST


def _refuse_taken_names(place: Warehouse, section: str) -> None:
    with place.transaction() as connection:
        ensure_schema(connection, place.schema)
        inspector = sa.inspect(connection)
        present = {*inspector.get_table_names(place.schema), *inspector.get_view_names(place.schema)}
    if _mark(place) not in present and (taken := sorted(our_names(place) & present)):
        raise UsageError(
            f"{place.label} already has {', '.join(taken)}, which this project did not make. "
            f"Set {section}.schema to a schema of its own, or rename them."
        )
