"""Brings our tables, views, comments and rights to the layout of this release."""

import hashlib
from contextlib import suppress
from importlib.resources import files

import sqlalchemy as sa

from ..errors import UsageError
from ..warehouse.connection import Warehouse
from ..warehouse.engines.generic import run_sql
from ..warehouse.types import ID_COLUMN_TYPES, IdType
from .database import Database
from .dictionary import descriptions
from .records import Owner, State
from .segments import replace_current_view
from .tables import FOR_BI
from .views import CURRENT, DERIVED, TIER_LABELS, all_views

VERSION_TABLE = "churn_schema_version"


def layout_of(database: Database) -> str:
    """Changes whenever a release changes a migration, a view or a comment."""
    migrations = (files("churn_jobs.sql") / "migrations" / "versions").iterdir()
    revisions = sorted(path.name for path in migrations if path.name.endswith(".py"))
    # Not `descriptions`: it parses the views, which is too slow for the start of every command.
    comments = [item.comment for table in database.tables.values() for item in (table, *table.c)]
    return hashlib.sha256(
        repr((revisions, all_views(), TIER_LABELS, DERIVED, comments)).encode()
    ).hexdigest()[:32]


def upgrade_tables(database: Database, project_name: str) -> None:
    """Call it with `database.layout_lock()` held."""
    warehouse, state, state_id = database.warehouse, database.state, None
    if state is not warehouse:
        with state.transaction() as connection:
            run_migrations(state, connection, database.id_type)
            state_id = connection.scalar(database.select(State, "state_id"))
    if database.manifest:
        database.manifest.create_or_upgrade()
    with database.transaction() as transaction:
        with transaction.results.connect() as connection:
            if not database.manifest:
                run_migrations(warehouse, connection, database.id_type)
            for view in all_views():
                if view.name != CURRENT:
                    name = warehouse.qualified(view.name)
                    warehouse.dialect.replace_view(connection, name, view.select(warehouse.qualified))
            is_new = connection.scalar(database.select(Owner, "name")) is None
        replace_current_view(transaction)
        if not database.manifest:
            with transaction.results.connect() as connection:
                _describe(database, connection)
        layout = layout_of(database)
        if is_new:
            transaction.insert(
                Owner(name=project_name, id_type=database.id_type, layout=layout, state_id=state_id)
            )
        else:
            transaction.update(Owner, {"layout": layout})
    if is_new and state is not warehouse and not database.manifest:
        drop_unused(database, warehouse)


def run_migrations(place: Warehouse, connection: sa.Connection, id_type: IdType) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config()
    config.set_main_option("script_location", str(files("churn_jobs.sql") / "migrations").replace("%", "%%"))
    config.attributes.update(
        connection=connection,
        schema=place.schema,
        version_table=VERSION_TABLE,
        id_type=ID_COLUMN_TYPES[id_type],
    )
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise UsageError(
            f"The churn tables were made by a newer release ({error}). Upgrade this one."
        ) from None


def drop_unused(database: Database, place: Warehouse) -> None:
    """The migrations make every table. An empty one, whose rows are in the other database, would mislead."""
    for kind in database.tables:
        if database.place_of(kind) is not place:
            # It stays if a user's view depends on it.
            with suppress(sa.exc.DBAPIError), place.transaction() as connection:
                run_sql(connection, f"DROP TABLE IF EXISTS {place.qualified(kind.table_name)}")


def drop_all(database: Database, place: Warehouse) -> None:
    views = [view.name for view in all_views()] if place is database.warehouse else []
    tables = [*(kind.table_name for kind in database.tables), VERSION_TABLE]
    if place is database.warehouse and (manifest := database.manifest):
        views += manifest.rows
        tables = [table.name for table in (*manifest.rows.values(), manifest.table)]
    with place.transaction() as connection:
        for sort, names in (("VIEW", views), ("TABLE", tables)):
            for name in names:
                run_sql(connection, f"DROP {sort} IF EXISTS {place.qualified(name)}")


def _describe(database: Database, connection: sa.Connection) -> None:
    """The comments, and what the BI role may read."""
    warehouse = database.warehouse
    elsewhere = {kind.table_name for kind in database.tables if database.place_of(kind) is not warehouse}
    here = [description for description in descriptions() if description[1] not in elsewhere]

    def comment(target: str, meaning: str) -> None:
        escaped = meaning.replace("'", "''")
        run_sql(connection, f"COMMENT ON {target} IS '{escaped}'")

    for sort, name, meaning, columns in here if warehouse.dialect.keeps_comments else ():
        comment(f"{sort} {warehouse.qualified(name)}", meaning)
        for column, column_meaning in columns.items():
            comment(f"COLUMN {warehouse.qualified(name)}.{warehouse.quote(column)}", column_meaning)
    for_bi = {name: meaning.endswith(FOR_BI) for _, name, meaning, _ in here}
    warehouse.dialect.set_bi_rights(warehouse, connection, for_bi | {VERSION_TABLE: False})
