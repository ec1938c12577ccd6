import datetime as dt
import re
from contextlib import closing

import pytest

from churn_jobs.demo.playback import Playback
from churn_jobs.demo.simulation import Simulation
from churn_jobs.store.schema import create_tables
from churn_jobs.warehouse.connection import Warehouse
from tests.support.commands import churn
from tests.support.projects_from_files import query_rows
from tests.support.warehouses import run

END = dt.date(2026, 6, 1)
FIRST = END - dt.timedelta(weeks=14)


def test_a_folder_that_is_not_the_demos_is_left_alone(tmp_path):
    (tmp_path / "churn.toml").write_text("mine")
    assert "did not make" in churn(tmp_path, "demo", ".", status=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_table_that_is_not_the_demos_is_left_alone(tmp_path, new_url):
    url = new_url("sqlite")
    run(url, "CREATE TABLE demo_tickets AS SELECT 1 AS mine")
    assert "not the demo's" in churn(tmp_path, "demo", "--url", url, "--customers", 500, status=2)
    assert run(url, "SELECT * FROM demo_tickets") == [{"mine": 1}]


def test_another_projects_tables_are_left_alone(tmp_path, new_url):
    url = new_url("sqlite")
    with closing(Warehouse(url, folder=tmp_path, create=True)) as warehouse:
        create_tables(warehouse, "shop", "text")
    assert "'shop'" in churn(tmp_path, "demo", "--url", url, "--customers", 500, status=2)
    assert run(url, "SELECT name FROM churn_project") == [{"name": "shop"}]


def test_the_warehouse_follows_the_simulation_and_starts_afresh_the_next_time(tmp_path, any_url):
    for _ in range(2):
        playback = Playback.start(tmp_path, Simulation(END, 100), FIRST, any_url)
        (sessions,) = run(any_url, "SELECT COUNT(*) AS n, MAX(watched_on) AS newest FROM demo_sessions")
        assert str(sessions["newest"]) < str(FIRST)
        create_tables(playback.project.warehouse, playback.project.settings.name, "text")
        playback.advance_to(END)
        playback.project.warehouse.close()
    assert run(any_url, "SELECT COUNT(*) AS n FROM demo_sessions")[0]["n"] > sessions["n"]
    simulation, scored = playback.simulation, query_rows(tmp_path, "outcomes", END)
    assert {row["customer_id"] for row in scored} == set(simulation.people.ids[simulation.subscribed])


def test_a_real_projects_environment_does_not_reach_the_demo(tmp_path, monkeypatch):
    monkeypatch.setenv("CHURN_WAREHOUSE__URL", f"sqlite:///{tmp_path}/production.db")
    playback = Playback.start(tmp_path / "demo", Simulation(END, 100), FIRST)
    assert playback.project.warehouse.label.endswith("demo/warehouse.db")
    assert not (tmp_path / "production.db").exists()


@pytest.mark.slow
def test_the_demos_second_campaign_keeps_more_than_a_list_by_risk(tmp_path, new_url):
    url = new_url("postgresql")
    output = " ".join(churn(tmp_path, "demo", "--url", url).split())
    assert "simulated" in output and "The first customers on the list" in output
    assert int(re.search(r"The gain is \S+ \(95% interval: (\S+) to", output)[1].replace(",", "")) > 0
    assert "<svg" in (tmp_path / "churn-demo/report.html").read_text()
    for table in ("current", "performance", "effects", "segments", "drivers", "drift WHERE drifted"):
        assert run(url, f"SELECT * FROM churn_{table} LIMIT 1"), table
    current = "SELECT * FROM churn_current JOIN demo_accounts AS account USING (customer_id) WHERE "
    bundled = run(url, f"{current} account.channel = 'Phone bundle' AND status IS NOT NULL")
    assert sum(row["status"] == "backfires" for row in bundled) > 0.5 * len(bundled)
    assert not run(url, f"{current} retention_flag AND (account.do_not_contact OR why_1 IS NULL)")
    assert run(url, f"{current} retention_flag AND exploring AND uplift IS NULL AND risk_tier = 'low'")
