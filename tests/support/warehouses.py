"""Looking into a warehouse as a user would, from outside a project."""

from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.engines.generic import run_sql
from churn_jobs.warehouse.engines.postgresql import PostgreSQL


def run(url, sql):
    """Run one statement and commit. Returns its rows, as dictionaries."""
    with (
        closing(Warehouse(url, folder=Path(), create=True)) as warehouse,
        warehouse.transaction() as connection,
    ):
        result = run_sql(connection, sql)
        return [dict(row) for row in result.mappings()] if result.returns_rows else []


def without_transactions():
    """In this process, PostgreSQL is written to as Trino is, and in far less time."""
    return patch.object(PostgreSQL, "has_transactions", False)
