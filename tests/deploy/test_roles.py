"""deploy/roles.sql, run by psql on a real server."""

import os
import subprocess
from pathlib import Path

import pytest
import sqlalchemy as sa

from churn_jobs.warehouse.views import all_views
from tests.support.commands import churn
from tests.support.projects import put_table, subscribers, tonight, write_project

DEPLOY = Path(__file__).parents[2] / "deploy"
PASSWORDS = {"JOB_PASSWORD": "the job's p@ss", "BI_PASSWORD": "the-readers-password"}


@pytest.fixture
def admin(postgresql):
    # This server's administrator is called churn, and would otherwise put tables in the schema of that name.
    return sa.make_url(postgresql.new_database()).set(query={"options": "-csearch_path=public"})


@pytest.fixture
def psql(postgresql, admin):
    def run(script, *options):
        address = admin.set(drivername="postgresql").render_as_string(hide_password=False)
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
