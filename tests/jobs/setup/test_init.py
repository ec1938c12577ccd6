import datetime as dt
import stat

import pytest

from churn_jobs.project import Project
from churn_jobs.store.schema import create_tables
from tests.support.commands import churn
from tests.support.projects_from_files import query_rows, start_project
from tests.support.warehouses import run

CUSTOMERS = "Id,plan,Gone?\n007,basic,Yes\n7,pro,No\n8,pro,\n"
PLAIN = ["--id", "id", "--label", "gone?"]


@pytest.mark.not_on("bigquery", reason="it refuses such names")
def test_a_plain_table_with_awkward_names(tmp_path, any_url):
    table, label = 'order "1" 100%', "it's\\ {{ gone }} :as_of"
    content = f'select,{label}\n007,"left ""us"""\n7,stayed\n'
    options = ["--id", "SELECT", "--label", label, "--positive", 'Left "us"']
    start_project(tmp_path, content, *options, url=any_url, table=table)
    data = Project.open(tmp_path).settings.data
    assert (data.id, data.label, data.positive) == ("select", label, 'left "us"')
    assert query_rows(tmp_path, "snapshot") == query_rows(tmp_path, "training")
    assert [row["select"] for row in query_rows(tmp_path, "snapshot")] == ["007", "7"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--table custmers --id id --label gone?", "no table 'custmers'. Did you mean 'customers'?"),
        (
            "--table customers --id zzz --label gone?",
            "--id: customers has no column 'zzz'. It has 'Id', 'plan'",
        ),
        ("--table customers --id id --label gone", "Did you mean 'Gone?'?"),
        ("--table customers --id id --label gone? --positive left", "'Yes' (1 rows)"),
        ("--table customers --id id --label plan", "Which value means churn?"),
        ("--table customers --id id --label gone? --date plan", "--date: 'plan' holds neither dates"),
        ("--table customers --id id --label ID", "the same column"),
        ("--table customers --id id", "one of three ways"),
        ("--table customers --id id --end plan", "one of three ways"),
        ("--table customers --id id --label gone? --schema x", "SQLite has no schemas"),
        ("--table customers --id id --label gone? --url sqlite:///typo.db", "There is no warehouse"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(tmp_path, options, message):
    (tmp_path / "file.csv").write_text(CUSTOMERS)
    churn(tmp_path, "load", tmp_path / "file.csv", "--table", "customers")
    assert message in churn(tmp_path, "init", *options.split(), status=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file.csv", "warehouse.db"]


@pytest.mark.parametrize(("label", "is_third"), [("Maybe", True), ("NA", True), ("true", False)])
def test_repeated_ids_and_a_third_label_are_pointed_out(tmp_path, label, is_third):
    output = start_project(tmp_path, CUSTOMERS + f"8,pro,{label}\n", *PLAIN)
    assert "4 rows to score for 3 customers" in output
    assert ("training needs two" in output) == is_third


def test_a_projects_files_are_replaced_only_when_asked_and_then_kept(tmp_path):
    start_project(tmp_path, CUSTOMERS, *PLAIN, "--name", "shop")
    (tmp_path / "sql/freshness.sql").write_text("SELECT 'mine'")
    assert "--force" in churn(tmp_path, "init", "--table", "t", *PLAIN, status=2)
    churn(tmp_path, "init", "--table", "t", *PLAIN, "--force")
    assert (tmp_path / "sql/freshness.sql.bak").read_text() == "SELECT 'mine'"
    assert not Project.open(tmp_path).queries.has("freshness")
    assert Project.open(tmp_path).settings.name == "shop"


def test_a_password_is_written_only_to_a_private_file_and_with_a_note(tmp_path, new_url, postgresql):
    url, settings = new_url("postgresql"), tmp_path / "churn.toml"
    output = start_project(tmp_path, CUSTOMERS, *PLAIN, "--schema", "churn", url=url, table="raw.customers")
    assert "CHURN_WAREHOUSE__URL" in output
    assert postgresql.password not in output
    assert stat.S_IMODE(settings.stat().st_mode) == 0o600
    assert Project.open(tmp_path).settings.warehouse.schema_name == "churn"
    assert len(query_rows(tmp_path, "snapshot")) == 3

    churn(tmp_path / "other", "init", "--table", "raw.customers", *PLAIN, env={"CHURN_WAREHOUSE__URL": url})
    assert postgresql.password not in (tmp_path / "other/churn.toml").read_text()


@pytest.mark.parametrize("time", ["", " 23:30:00"])
def test_a_dated_table_gives_the_newest_snapshot_on_or_before_the_day(tmp_path, any_url, time):
    days = [dt.date(2026, 1, 5) + dt.timedelta(weeks=week) for week in range(4)]
    rows = [f"{customer},{day}{time},{week},{week % 2}" for week, day in enumerate(days) for customer in "ab"]
    options = ["--id", "id", "--label", "gone", "--date", "day", "--horizon-days", 14]
    start_project(tmp_path, "\n".join(["id,day,week,gone", *rows]), *options, url=any_url)
    settings = Project.open(tmp_path).settings
    assert (settings.data.date, settings.data.horizon_days, settings.checks.max_lag_days) == ("day", 14, 9)
    for day in (days[1], days[2] - dt.timedelta(days=1)):
        snapshot = query_rows(tmp_path, "snapshot", day)
        assert [(row["id"], row["week"]) for row in snapshot] == [("a", 1), ("b", 1)]
        assert "gone" not in snapshot[0]
        assert query_rows(tmp_path, "outcomes", day) == [{"id": "a", "gone": 1}, {"id": "b", "gone": 1}]
        assert {row["week"] for row in query_rows(tmp_path, "training", day)} == {0, 1}


@pytest.mark.parametrize("kind", ["timestamptz", "text"])
def test_days_do_not_depend_on_the_servers_time_zone(tmp_path, new_url, kind):
    url = new_url("postgresql")
    run(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET timezone = 'Asia/Tokyo'")
    run(url, f"CREATE TABLE t AS SELECT 1 AS id, '2026-01-05 23:30:00+00'::{kind} AS day, true AS gone")
    churn(tmp_path, "init", "--url", url, *["--table", "t", "--id", "id", "--label", "gone", "--date", "day"])
    assert len(query_rows(tmp_path, "snapshot", dt.date(2026, 1, 5))) == 1


def test_tables_that_another_project_owns_are_refused(tmp_path):
    start_project(tmp_path, CUSTOMERS, *PLAIN, "--name", "first")
    create_tables(Project.open(tmp_path).warehouse, "first", "text")
    (other := tmp_path / "other").mkdir()
    options = ["init", "--table", "t", *PLAIN, "--url", f"sqlite:///{tmp_path}/warehouse.db"]
    assert "belong to the project 'first'" in churn(other, *options, status=2) and not list(other.iterdir())
    assert "Wrote" in churn(other, *options, "--name", "first")
