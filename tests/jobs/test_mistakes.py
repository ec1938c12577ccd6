"""The usual mistakes each get a line or two with the cause and the remedy, and the documented exit status."""

import json
import re
import subprocess
import sys

import pytest
import sqlalchemy as sa

from churn_jobs.errors import explain, keep_secret
from churn_jobs.settings import read_settings
from tests.support.commands import churn
from tests.support.projects import copy_of, put_table, read, reconfigure, subscribers, write_project
from tests.support.servers import free_port


def failure(folder, *arguments, status=2, env=None):
    output = churn(folder, *arguments, status=status, env=env)
    (line,) = [line for line in output.splitlines() if " info " not in line]
    return line


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("not a url", "cannot be read. Write it like"),
        ("postgresql://me:hunter@22@127.0.0.1/db", "@ in the password as %40"),
        ("sqlite:///wharehouse.db", "There is no warehouse at"),
        ("mssql+pyodbc://me:hunter22@127.0.0.1/db", "'mssql' is not a supported engine"),
        ("postgress://me:hunter22@127.0.0.1/db", "'postgress' is not a supported engine"),
        ("mysql+mysqldb://me:hunter22@127.0.0.1/db", "No driver for 'mysql+mysqldb'"),
    ],
)
def test_a_wrong_url(tmp_path, url, message):
    write_project(tmp_path, url)
    line = failure(tmp_path, "score")
    assert message in line and "hunter" not in line and not list(tmp_path.glob("*.db"))


def test_a_wrong_password_database_or_port(postgresql, tmp_path):
    url = sa.make_url(postgresql.new_database())
    for change, status, message in (
        ({"password": "hunter22"}, 2, "Check the user and password"),
        ({"database": "nothing"}, 2, "does not exist"),
        ({"port": free_port()}, 1, "Check that it is up"),
    ):
        write_project(tmp_path, url.set(**change).render_as_string(hide_password=False))
        line = failure(tmp_path, "status", status=status)
        assert message in line and "hunter22" not in line and postgresql.password not in line


def test_no_write_permission(postgresql, tmp_path):
    url = postgresql.new_database()
    put_table(url, "history", subscribers(50))
    postgresql.execute("CREATE ROLE only_reads LOGIN PASSWORD 'hunter22' IN ROLE pg_read_all_data")
    write_project(
        tmp_path, sa.make_url(url).set(username="only_reads", password="hunter22").render_as_string(False)
    )
    assert "permission denied for schema public" in failure(tmp_path, "retrain")


def test_a_drivers_error_keeps_values_and_passwords_out(postgresql, template, spark, tmp_path):
    project = copy_of(
        template, tmp_path, postgresql.new_database(), snapshot="SELECT *, contract::int FROM tonight"
    )
    line = failure(tmp_path, "validate")
    assert "invalid input syntax for type integer: (value withheld)" in line
    assert "year" not in read(project, "SELECT error FROM churn_runs").error[0]
    for message in ('bad value "Jane Doe\nof 1 High Street"', "value 4111111111111111 is too large"):
        assert not {"Jane", "4111"} & set(re.findall(r"\w{4}", str(explain(RuntimeError(message)))))
    keep_secret("p@ss word")
    assert "ss" not in str(explain(RuntimeError("bad dsn p%40ss%20word and p@ss word")))


def test_typos_in_settings(tmp_path):
    assert "Run `churn init`" in failure(tmp_path, "score")
    write_project(tmp_path, "sqlite:///x.db")
    assert "unknown setting retention.max_contact (did you mean max_contacts?)" in failure(
        tmp_path, "score", env={"CHURN_RETENTION__MAX_CONTACT": "5"}
    )
    assert "model.seed: Input should be a valid integer" in failure(
        tmp_path, "score", env={"CHURN_MODEL__SEED": "x"}
    )
    assert "warehous (did you mean warehouse?)" in failure(
        tmp_path, "score", env={"CHURN_WAREHOUS__URL": "x"}
    )
    assert "warehouse.uri (did you mean url?)" in failure(
        tmp_path / "new",
        "init",
        "--table",
        "t",
        "--id",
        "id",
        "--label",
        "l",
        env={"CHURN_WAREHOUSE__URI": "x"},
    )
    assert "together" in failure(tmp_path, "score", env={"CHURN_RETENTION__OFFER_COST": "5"})
    (tmp_path / "churn.toml").write_text("name = ")
    assert "not valid TOML" in failure(tmp_path, "score")


def test_any_setting_can_come_from_the_environment(tmp_path):
    write_project(tmp_path, "sqlite:///x.db")
    environment = {
        "CHURN_WAREHOUSE__SCHEMA": "risk",
        "CHURN_DATA__EXCLUDE": '["a", "b"]',
        "CHURN_DATA__POSITIVE": "1",
        "CHURN_RETENTION__CUSTOMER_VALUE": "120",
        "CHURN_SPARK__CONF": '{"spark.executor.cores": 2}',
        "CHURN_TEST_DATA": "is not a setting",
    }
    settings = read_settings(tmp_path / "churn.toml", environment)
    assert (settings.warehouse.schema_name, settings.data.exclude, settings.data.positive) == (
        "risk",
        ("a", "b"),
        "1",
    )
    assert settings.retention.customer_value == 120 and settings.spark.conf == {"spark.executor.cores": "2"}


def test_bad_sql_a_wrong_column_and_no_java(project, tmp_path, monkeypatch):
    monkeypatch.setattr("churn_jobs.spark.session.OWN_JAVA", tmp_path / "java")
    assert "Spark needs Java 17" in failure(project.folder, "score", env={"JAVA_HOME": str(tmp_path)})
    reconfigure(project, data={"label": "chruned"})
    assert "no column 'chruned'. Correct data.label" in failure(project.folder, "retrain")
    reconfigure(project, snapshot="SELECT * FORM tonight")
    assert "refused sql/snapshot.sql" in failure(project.folder, "score")
    assert "Traceback" in churn(project.folder, "score", "--debug", status=2)
    logged = json.loads(churn(project.folder, "score", "--json-logs", status=2))
    assert logged["level"] == "error" and "Correct the SQL" in logged["message"]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import churn_jobs.cli", {"sqlalchemy", "pydantic", "pandas", "numpy"}),
        ("import churn_jobs.monitoring.status", {"pandas", "pyarrow", "pyspark", "duckdb", "alembic"}),
        ("import churn_jobs.spark.worker", {"tensorflow", "keras", "sqlalchemy", "great_expectations"}),
    ],
)
def test_heavy_imports_wait_until_they_are_needed(code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}, sys; print(*sys.modules)"], text=True
    ).split()
    assert not unwanted & set(loaded)
