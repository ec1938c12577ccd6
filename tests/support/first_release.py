"""Our tables as the first release made them."""

from importlib.resources import files
from unittest.mock import patch

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from sqlalchemy.dialects import mysql

from churn_jobs.store.layout import VERSION_TABLE

PADDED_TEXT = sa.String(255).with_variant(mysql.VARCHAR(255, collation="utf8mb4_bin"), "mysql", "mariadb")


def create_first_tables(warehouse):
    """For the project `shop`, with text ids."""
    config = Config()
    config.set_main_option("script_location", str(files("churn_jobs.sql") / "migrations"))
    with warehouse.transaction() as connection, patch("churn_jobs.warehouse.types.ExactText", PADDED_TEXT):
        config.attributes.update(
            connection=connection, schema=warehouse.schema, version_table=VERSION_TABLE, id_type=PADDED_TEXT
        )
        command.upgrade(config, "0001")
        connection.exec_driver_sql(
            f"INSERT INTO {warehouse.qualified('churn_project')} VALUES ('shop', 'text', 'first')"
        )
