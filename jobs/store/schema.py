"""Creates, upgrades and opens our tables, and touches nothing else in the warehouse."""

import hashlib
from importlib.resources import files

import sqlalchemy as sa

from ..errors import UsageError
from ..warehouse.connection import Warehouse, ensure_schema, has_table
from ..warehouse.engines.generic import run_sql
from ..warehouse.types import ID_COLUMN_TYPES, IdType
from .database import Database
from .dictionary import descriptions
from .records import Owner
from .segments import replace_current_view
from .tables import FOR_BI, Record
from .views import CURRENT, DERIVED, TIER_LABELS, all_views

VERSION_TABLE = "churn_schema_version"


class NoTables(UsageError):
    def __init__(self, message: str = "There is no trained model yet. Run `churn retrain` first.") -> None:
        super().__init__(message)


def open_tables(warehouse: Warehouse, project_name: str, *, upgrade: bool = True) -> Database:
    with warehouse.engine.connect() as connection:
        exist = all(
            has_table(connection, warehouse.schema, name) for name in (VERSION_TABLE, Owner.table_name)
        )
    owner = Database(warehouse, "text").first(Owner) if exist else None
    if owner is None:
        raise NoTables
    if owner.name != project_name:
        raise UsageError(
            f"The churn tables in {warehouse.label} belong to the project {owner.name!r}, not {project_name!r}. "
            "Give this project its own warehouse.schema (on SQLite, its own file)."
        )
    database = Database(warehouse, owner.id_type)
    if owner.layout != _layout(database):
        if not upgrade:
            raise UsageError(
                "The churn tables are from another release, and this command changes nothing in the warehouse. "
                "Run `churn status` first, which upgrades them."
            )
        _migrate(database, project_name)
    return database


def create_tables(warehouse: Warehouse, project_name: str, id_type: IdType) -> None:
    with warehouse.transaction() as connection:
        ensure_schema(connection, warehouse.schema)
        inspector = sa.inspect(connection)
        present = {*inspector.get_table_names(warehouse.schema), *inspector.get_view_names(warehouse.schema)}
    if VERSION_TABLE not in present and (taken := sorted(our_names() & present)):
        raise UsageError(
            f"The warehouse already has {', '.join(taken)}, which this project did not make. "
            "Set warehouse.schema to a schema of its own, or rename them."
        )
    _migrate(Database(warehouse, id_type), project_name)


def drop_tables(database: Database) -> None:
    warehouse = database.warehouse
    with warehouse.transaction() as connection:
        for view in all_views():
            run_sql(connection, f"DROP VIEW {warehouse.qualified(view.name)}")
        database.tables[Owner].metadata.drop_all(connection)
        run_sql(connection, f"DROP TABLE {warehouse.qualified(VERSION_TABLE)}")


def our_names() -> set[str]:
    """The tables and views that the migrations make."""
    return {*(kind.table_name for kind in Record.__subclasses__()), *(view.name for view in all_views())}


def _layout(database: Database) -> str:
    """Changes whenever a release changes a migration, a view or a comment."""
    migrations = (files("churn_jobs.sql") / "migrations" / "versions").iterdir()
    revisions = sorted(path.name for path in migrations if path.name.endswith(".py"))
    # Not `descriptions`: it parses the views, which is too slow for the start of every command.
    comments = [item.comment for table in database.tables.values() for item in (table, *table.c)]
    return hashlib.sha256(
        repr((revisions, all_views(), TIER_LABELS, DERIVED, comments)).encode()
    ).hexdigest()[:32]


def _migrate(database: Database, project_name: str) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    warehouse, config = database.warehouse, Config()
    config.set_main_option("script_location", str(files("churn_jobs.sql") / "migrations").replace("%", "%%"))
    with warehouse.lock("migrate", wait_seconds=120), database.transaction() as transaction:
        connection = transaction.connection
        config.attributes.update(
            connection=connection,
            schema=warehouse.schema,
            version_table=VERSION_TABLE,
            id_type=ID_COLUMN_TYPES[database.id_type],
        )
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise UsageError(
                f"The churn tables were made by a newer release ({error}). Upgrade this one."
            ) from None
        for view in all_views():
            if view.name != CURRENT:
                warehouse.dialect.replace_view(
                    connection, warehouse.qualified(view.name), view.select(warehouse.qualified)
                )
        replace_current_view(transaction)
        if warehouse.dialect.keeps_comments:
            _write_comments(warehouse, connection)
        for_bi = {name: meaning.endswith(FOR_BI) for _, name, meaning, _ in descriptions()}
        warehouse.dialect.set_bi_rights(warehouse, connection, for_bi | {VERSION_TABLE: False})
        if connection.scalar(database.select(Owner, "name")) is None:
            transaction.insert(Owner(name=project_name, id_type=database.id_type))
        transaction.update(Owner, {"layout": _layout(database)})


def _write_comments(warehouse: Warehouse, connection: sa.Connection) -> None:
    def comment(target: str, meaning: str) -> None:
        escaped = meaning.replace("'", "''")
        run_sql(connection, f"COMMENT ON {target} IS '{escaped}'")

    for kind, name, meaning, columns in descriptions():
        comment(f"{kind} {warehouse.qualified(name)}", meaning)
        for column, column_meaning in columns.items():
            comment(f"COLUMN {warehouse.qualified(name)}.{warehouse.quote(column)}", column_meaning)
