import datetime as dt
from contextlib import closing

import pytest

from churn_jobs.demo.playback import Playback
from churn_jobs.demo.scenario import Scenario
from churn_jobs.store.schema import create_tables
from churn_jobs.warehouse.connection import Warehouse
from tests.support.commands import churn
from tests.support.projects_from_files import query_rows
from tests.support.warehouses import run

SCENARIO = Scenario(end=dt.date(2026, 6, 1), customers=100)


def test_a_folder_that_is_not_the_demos_is_left_alone(tmp_path):
    (tmp_path / "churn.toml").write_text("mine")
    assert "did not make" in churn(tmp_path, "demo", ".", status=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_table_that_is_not_the_demos_is_left_alone(tmp_path, new_url):
    url = new_url("sqlite")
    run(url, "CREATE TABLE demo_subscribers AS SELECT 1 AS mine")
    assert "not the demo's" in churn(tmp_path, "demo", "--url", url, "--customers", 500, status=2)
    assert run(url, "SELECT * FROM demo_subscribers") == [{"mine": 1}]


def test_another_projects_tables_are_left_alone(tmp_path, new_url):
    url = new_url("sqlite")
    with closing(Warehouse(url, folder=tmp_path, create=True)) as warehouse:
        create_tables(warehouse, "shop", "text")
    assert "'shop'" in churn(tmp_path, "demo", "--url", url, "--customers", 500, status=2)
    assert run(url, "SELECT name FROM churn_project") == [{"name": "shop"}]


def test_the_warehouse_follows_the_simulation_and_starts_afresh_the_next_time(tmp_path, any_url):
    first, later = SCENARIO.date_of(8), SCENARIO.date_of(12)
    for _ in range(2):
        playback = Playback.start(tmp_path, SCENARIO, first, url=any_url)
        assert run(any_url, "SELECT COUNT(DISTINCT snapshot_date) AS n FROM demo_subscribers") == [{"n": 9}]
        create_tables(playback.project.warehouse, playback.project.settings.name, "text")
        assert {row["churned"] for row in query_rows(tmp_path, "outcomes", first)} == {None}
        playback.advance_to(later)
        playback.project.warehouse.close()
    assert {row["churned"] for row in query_rows(tmp_path, "outcomes", first)} == {0, 1}
    assert len(query_rows(tmp_path, "snapshot", later)) == playback.simulation.snapshots(later)[0].num_rows
    assert len({row["snapshot_date"] for row in query_rows(tmp_path, "training", later)}) in (3, 4)


def test_a_real_projects_environment_does_not_reach_the_demo(tmp_path, monkeypatch):
    monkeypatch.setenv("CHURN_WAREHOUSE__URL", f"sqlite:///{tmp_path}/production.db")
    playback = Playback.start(tmp_path / "demo", SCENARIO, SCENARIO.date_of(8))
    assert playback.project.warehouse.label.endswith("demo/warehouse.db")
    assert not (tmp_path / "production.db").exists()


@pytest.mark.slow
def test_the_demo_ends_with_the_riskiest_customers_and_a_full_report(tmp_path, new_url):
    url = new_url("postgresql")
    output = churn(tmp_path, "demo", "--customers", 1500, "--url", url)
    assert "simulated" in output
    assert "The riskiest of the customers" in output
    assert "<svg" in (tmp_path / "churn-demo/report.html").read_text()
    for table in ("current", "performance", "effects", "segments", "drivers", "drift WHERE drifted"):
        assert run(url, f"SELECT * FROM churn_{table} LIMIT 1"), table
