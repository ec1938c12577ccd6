"""deploy/roles.sql, run by psql on a real server."""

import os
import subprocess
from pathlib import Path

import pytest
import sqlalchemy as sa

from churn_jobs.store.schema import create_tables, open_tables
from churn_jobs.store.views import all_views
from churn_jobs.warehouse.connection import Warehouse
from tests.support.commands import churn
from tests.support.first_release import create_first_tables
from tests.support.projects import put_table, subscribers, tonight, write_project

DEPLOY = Path(__file__).parents[2] / "deploy"
PASSWORDS = {"JOB_PASSWORD": "the job's p@ss", "BI_PASSWORD": "the-readers-password"}


@pytest.fixture
def admin(postgresql):
    # This server's administrator is called churn, and would otherwise put tables in the schema of that name.
    return sa.make_url(postgresql.new_database()).set(query={"options": "-csearch_path=public"})


@pytest.fixture
def psql(postgresql, admin):
    def run(script, *options, url=admin):
        address = url.set(drivername="postgresql").render_as_string(hide_password=False)
        command = [Path(postgresql.program).with_name("psql"), "-X", *options, "-f", DEPLOY / script, address]
        return subprocess.run(
            command, env=os.environ | PASSWORDS, capture_output=True, text=True, check=False
        )

    return run


def as_role(admin, role):
    return admin.set(username=f"churn_{role}", password=PASSWORDS[f"{role.upper()}_PASSWORD"], query={})


def ask(url, sql):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        result = connection.exec_driver_sql(sql)
        return result.scalar() if result.returns_rows else None


def assert_denied(url, *statements):
    for sql in statements:
        with pytest.raises(sa.exc.ProgrammingError, match=r"permission denied|must be owner"):
            ask(url, sql)


@pytest.mark.slow
def test_the_job_and_a_reader_can_do_their_work_and_no_more(admin, psql, tmp_path, spark):
    for name, frame in {"history": subscribers(), "tonight": tonight(), "salaries": tonight(5)}.items():
        put_table(admin.render_as_string(hide_password=False), name, frame)
    for _ in range(2):
        assert psql("roles.sql", "-v", "sources=public.history, tonight").returncode == 0
    assert psql("compose/first-start.sql", "-v", "ON_ERROR_STOP=1").returncode == 0
    job, bi = as_role(admin, "job"), as_role(admin, "bi")

    write_project(tmp_path, job.render_as_string(hide_password=False), warehouse={"schema": "churn"})
    churn(tmp_path, "retrain", "--as-of", "2026-01-01")
    assert "failed" not in churn(tmp_path, "score", "--date", "2026-01-02")
    churn(tmp_path, "report")

    counts = {view.name: ask(bi, f"SELECT COUNT(*) FROM {view.name}") for view in all_views()}
    assert counts["churn_current"] == 600
    assert_denied(
        bi, "SELECT * FROM tonight", "DELETE FROM churn.churn_scores", "CREATE TABLE churn.mine (a int)"
    )
    assert_denied(job, "SELECT * FROM salaries", "DELETE FROM tonight", "DROP TABLE history")


FOR_DASHBOARDS = {view.name for view in all_views()} | {
    f"churn_{name}" for name in ("scores", "retention_flags", "reasons", "drift", "performance", "segments")
}


def readable(admin, role="churn_bi"):
    names = ask(
        admin,
        "SELECT array_agg(relname::text) FROM pg_class WHERE relnamespace = 'churn'::regnamespace "
        f"AND relkind IN ('r', 'v') AND has_table_privilege('{role}', oid, 'SELECT')",
    )
    return set(names or ())


@pytest.fixture
def job(admin, psql, tmp_path):
    """The job's warehouse, once the roles are made."""
    for script in ("roles.sql", "compose/first-start.sql"):
        assert psql(script, "-v", "ON_ERROR_STOP=1").returncode == 0
    url = as_role(admin, "job").render_as_string(hide_password=False)
    return Warehouse(url, folder=tmp_path, schema="churn")


def test_bi_reads_only_what_dashboards_need(admin, psql, job):
    create_tables(job, "shop", "text")
    assert readable(admin) == FOR_DASHBOARDS
    assert psql("roles.sql").returncode == 0
    assert readable(admin) == FOR_DASHBOARDS


def test_the_roles_can_be_made_after_the_tables(admin, psql, job):
    ask(admin, "REVOKE USAGE ON SCHEMA churn FROM churn_bi")
    create_tables(job, "shop", "text")
    assert readable(admin) == set()
    assert psql("roles.sql").returncode == 0
    assert readable(admin) == FOR_DASHBOARDS


def test_an_upgrade_takes_back_what_the_first_roles_gave(admin, job):
    ask(
        admin,
        "ALTER DEFAULT PRIVILEGES FOR ROLE churn_job IN SCHEMA churn GRANT SELECT ON TABLES TO churn_bi",
    )
    create_first_tables(job)
    ask(admin, "GRANT SELECT ON churn.churn_runs TO pg_monitor")
    assert "churn_forgotten" in readable(admin)
    open_tables(job, "shop")
    ask(job.url, "CREATE TABLE churn.later (a int)")
    assert readable(admin) == FOR_DASHBOARDS
    assert readable(admin, "pg_monitor") == {"churn_runs"}


@pytest.fixture
def rented_admin(admin):
    """As on RDS or Cloud SQL: no superuser."""
    name = f"admin_{admin.database}"
    ask(admin, f"CREATE ROLE {name} LOGIN CREATEROLE PASSWORD 'rented'")
    ask(admin, f"ALTER DATABASE {admin.database} OWNER TO {name}")
    return admin.set(username=name, password="rented")


def test_the_roles_need_no_superuser(admin, rented_admin, psql, tmp_path):
    ask(rented_admin, "CREATE TABLE customers AS SELECT 7 AS id")
    assert psql("roles.sql", "-v", "sources=customers", url=rented_admin).returncode == 0
    ask(rented_admin, f"ALTER ROLE churn_job PASSWORD $${PASSWORDS['JOB_PASSWORD']}$$")
    job = as_role(admin, "job")
    create_tables(Warehouse(job.render_as_string(False), folder=tmp_path, schema="churn"), "shop", "text")
    assert psql("roles.sql", "-v", "sources=customers", url=rented_admin).returncode == 0
    assert (ask(job, "SELECT id FROM customers"), readable(admin)) == (7, FOR_DASHBOARDS)


def test_a_source_that_cannot_be_granted_is_named(admin, rented_admin, psql):
    ask(admin, f"CREATE TABLE theirs (id int); GRANT SELECT ON theirs TO {rented_admin.username}")
    result = psql("roles.sql", "-v", "sources=theirs", url=rented_admin)
    assert result.returncode != 0 and "Only the owner of theirs" in result.stderr


def test_a_misspelt_source_changes_nothing(admin, psql):
    result = psql("roles.sql", "-v", "sources=custmers")
    assert result.returncode != 0
    assert '"custmers" does not exist' in result.stderr
    assert ask(admin, "SELECT COUNT(*) FROM pg_namespace WHERE nspname = 'churn'") == 0


def test_under_compose_the_job_reads_what_is_loaded_later(admin, psql):
    for script in ("roles.sql", "compose/first-start.sql"):
        assert psql(script, "-v", "ON_ERROR_STOP=1").returncode == 0
    ask(admin, "CREATE TABLE customers AS SELECT 7 AS id")
    assert ask(as_role(admin, "job"), "SELECT id FROM customers") == 7
    assert_denied(as_role(admin, "bi"), "SELECT id FROM customers")
