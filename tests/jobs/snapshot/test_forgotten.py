import hashlib

import pyarrow as pa
import pytest
import sqlalchemy as sa

from churn_jobs.customers import forget
from churn_jobs.errors import UsageError
from churn_jobs.snapshot.ids import is_forgotten
from churn_jobs.store.schema import create_tables, drop_tables, open_tables
from churn_jobs.warehouse.connection import Warehouse
from tests.support.first_release import create_first_tables
from tests.support.projects import execute, table_of, write_project

GUESSABLE = hashlib.sha256(b"shop:007").hexdigest()


def empty_project(folder, url):
    Warehouse(url, folder=folder, create=True).engine.connect().close()
    return write_project(folder, url)


def forgotten(project, *ids):
    return is_forgotten(pa.array(ids), project.store.customers.forgotten()).to_pylist()


def stored(project):
    return project.warehouse.rows(sa.select(table_of(project, "forgotten")))


def test_the_digest_depends_on_a_secret_of_the_tables(tmp_path, new_url):
    project, digests = empty_project(tmp_path, new_url("sqlite")), set()
    for _ in range(2):
        create_tables(project.warehouse, "shop", "text")
        forget(project, "007")
        forget(project, "007")
        digests |= {row.id_digest for row in stored(project)}
        assert forgotten(project, "007", "7", None) == [True, False, False]
        drop_tables(open_tables(project.warehouse, "shop"))
    assert len(digests - {GUESSABLE}) == 2


@pytest.mark.not_on("bigquery", "trino", reason="that release did not run on them")
def test_customers_forgotten_by_the_first_release_stay_forgotten(tmp_path, any_url):
    project = empty_project(tmp_path, any_url)
    create_first_tables(project.warehouse)
    execute(project, f"INSERT INTO churn_forgotten VALUES ('{GUESSABLE}', '2026-01-02 03:04:05')")
    assert forgotten(project, "007", "7") == [True, False]
    (row,) = stored(project)
    assert row.id_digest != GUESSABLE and row.forgotten_at.month == 1


def test_a_lost_salt_stops_the_run(tmp_path, new_url):
    project = empty_project(tmp_path, new_url("sqlite"))
    create_tables(project.warehouse, "shop", "text")
    execute(project, "DELETE FROM churn_forgotten_salt")
    with pytest.raises(UsageError, match="Restore it from a backup"):
        forgotten(project)
