"""Creates, upgrades and opens our tables, and touches nothing else in the warehouse."""

import hashlib
from importlib.resources import files
from typing import Any

import sqlalchemy as sa

from ..errors import UsageError
from .connection import Warehouse
from .dictionary import descriptions
from .engines.generic import run_sql
from .tables import FOR_BI, Tables
from .types import ID_COLUMN_TYPES, IdType
from .views import DERIVED, TIER_LABELS, all_views

VERSION_TABLE = "churn_schema_version"


class NoTables(UsageError):
    def __init__(self, message: str = "There is no trained model yet. Run `churn retrain` first.") -> None:
        super().__init__(message)


def open_tables(warehouse: Warehouse, project_name: str) -> Tables:
    owner = _owner(warehouse)
    if owner is None:
        raise NoTables
    if owner.name != project_name:
        raise UsageError(
            f"The churn tables in {warehouse.label} belong to the project {owner.name!r}, not {project_name!r}. "
            "Give this project its own warehouse.schema (on SQLite, its own file)."
        )
    tables = Tables(warehouse.schema, owner.id_type)
    if owner.layout != _layout(tables):
        _migrate(warehouse, tables, project_name)
    return tables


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
    _migrate(warehouse, Tables(warehouse.schema, id_type), project_name)


def drop_tables(warehouse: Warehouse, tables: Tables) -> None:
    with warehouse.transaction() as connection:
        for view in all_views():
            run_sql(connection, f"DROP VIEW {warehouse.qualified(view.name)}")
        tables.metadata.drop_all(connection)
        run_sql(connection, f"DROP TABLE {warehouse.qualified(VERSION_TABLE)}")


def our_names() -> set[str]:
    """The tables and views that the migrations make."""
    return {*Tables(None, "text").metadata.tables, *(view.name for view in all_views())}


def ensure_schema(connection: sa.Connection, schema: str | None) -> None:
    """Looks first, since even IF NOT EXISTS needs the right to create schemas."""
    if schema and not sa.inspect(connection).has_schema(schema):
        connection.execute(sa.schema.CreateSchema(schema, if_not_exists=True))


def has_table(connection: sa.Connection, schema: str | None, name: str) -> bool:
    inspector = sa.inspect(connection)
    return (not schema or inspector.has_schema(schema)) and inspector.has_table(name, schema)


def _owner(warehouse: Warehouse) -> Any:
    project = Tables(warehouse.schema, "text").project
    with warehouse.engine.connect() as connection:
        if not all(has_table(connection, warehouse.schema, name) for name in (VERSION_TABLE, project.name)):
            return None
        return connection.execute(sa.select(project)).first()


def _layout(tables: Tables) -> str:
    """Changes whenever a release changes a migration, a view or a comment."""
    migrations = (files("churn_jobs.sql") / "migrations" / "versions").iterdir()
    revisions = sorted(path.name for path in migrations if path.name.endswith(".py"))
    # Not `descriptions`: it parses the views, which is too slow for the start of every command.
    comments = [item.comment for table in tables.metadata.tables.values() for item in (table, *table.c)]
    return hashlib.sha256(
        repr((revisions, all_views(), TIER_LABELS, DERIVED, comments)).encode()
    ).hexdigest()[:32]


def _migrate(warehouse: Warehouse, tables: Tables, project_name: str) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config()
    config.set_main_option("script_location", str(files("churn_jobs.sql") / "migrations").replace("%", "%%"))
    with warehouse.lock("migrate", wait_seconds=120), warehouse.transaction() as connection:
        config.attributes.update(
            connection=connection,
            schema=warehouse.schema,
            version_table=VERSION_TABLE,
            id_type=ID_COLUMN_TYPES[tables.id_type],
        )
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise UsageError(
                f"The churn tables were made by a newer release ({error}). Upgrade this one."
            ) from None
        for view in all_views():
            warehouse.dialect.replace_view(
                connection, warehouse.qualified(view.name), view.select(warehouse.qualified)
            )
        if warehouse.dialect.keeps_comments:
            _write_comments(warehouse, connection, tables)
        for_bi = {name: meaning.endswith(FOR_BI) for _, name, meaning, _ in descriptions(tables)}
        warehouse.dialect.set_bi_rights(warehouse, connection, for_bi | {VERSION_TABLE: False})
        if connection.execute(sa.select(tables.project)).first() is None:
            connection.execute(tables.project.insert().values(name=project_name, id_type=tables.id_type))
        connection.execute(tables.project.update().values(layout=_layout(tables)))


def _write_comments(warehouse: Warehouse, connection: sa.Connection, tables: Tables) -> None:
    def comment(target: str, meaning: str) -> None:
        escaped = meaning.replace("'", "''")
        run_sql(connection, f"COMMENT ON {target} IS '{escaped}'")

    for kind, name, meaning, columns in descriptions(tables):
        comment(f"{kind} {warehouse.qualified(name)}", meaning)
        for column, column_meaning in columns.items():
            comment(f"COLUMN {warehouse.qualified(name)}.{warehouse.quote(column)}", column_meaning)
