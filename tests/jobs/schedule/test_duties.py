import datetime as dt
import json
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import duckdb
import psutil
import pytest
import tomli_w

from churn_jobs.project import Project
from churn_jobs.schedule import build_scheduler
from churn_jobs.schedule.child import Launcher, churn_command
from churn_jobs.schedule.duties import Duties
from churn_jobs.schedule.watchdog import Watchdog
from churn_jobs.settings.crontab import Crontab
from churn_jobs.store.schema import create_tables
from churn_jobs.warehouse.types import now
from tests.support.commands import churn, start_churn
from tests.support.inboxes import webhook
from tests.support.projects import table_of
from tests.support.waiting import is_alive, wait_for, zone_at_noon


class Site:
    """A project with real tables, whose jobs follow a script."""

    def __init__(self, folder, hook, *script, looks_back=False, url="sqlite:///w.db", **schedule):
        self.folder, self.alerts = folder, hook.messages
        (folder / "sql").mkdir()
        (folder / "w.db").touch()
        (folder / "sql/snapshot.sql").write_text("SELECT :score_date" if looks_back else "SELECT 1")
        (folder / "script.json").write_text(json.dumps(script))
        (folder / "calls").touch()
        settings = {
            "name": "shop",
            "warehouse": {"url": url},
            "data": {"id": "id", "label": "churned"},
            "schedule": {"timezone": zone_at_noon(), "retry_seconds": 0.01, **schedule},
            "alerts": {"urls": [hook.url], "timeout_seconds": 120},
        }
        (folder / "churn.toml").write_text(tomli_w.dumps(settings))
        self.project = Project.open(folder)
        create_tables(self.project.warehouse, "shop", "text")
        command = [sys.executable, "-S", str(Path(__file__).with_name("scripted_job.py")), str(folder)]
        self.launcher = Launcher(command, threading.Event())
        self.duties = Duties(self.project, self.launcher)

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    def ago(self, days):
        return self.project.today() - dt.timedelta(days)

    def add(self, table, **values):
        with self.project.warehouse.transaction() as connection:
            connection.execute(table_of(self.project, table).insert().values(**values))

    def add_run(self, job, status, days_ago=0):
        run_id, moment = uuid.uuid4().hex, now()
        times = {"score_date": self.ago(days_ago), "started_at": moment, "finished_at": moment}
        self.add("runs", run_id=run_id, job=job, status=status, **times)
        return run_id

    def add_refusal(self, check_name):
        run_id = self.add_run("score", "failed")
        check = {"check_name": check_name, "success": False, "severity": "critical"}
        self.add("checks", run_id=run_id, check_number=1, **check)


@pytest.fixture
def site(tmp_path):
    with webhook() as hook:
        yield lambda *script, **options: Site(tmp_path, hook, *script, **options)


def test_transient_failures_are_retried_with_backoff_and_no_alert(site, monkeypatch):
    site, pauses = site(1, 4, 1, 1, 0, retry_seconds=400), []
    wait = site.launcher.stopping.wait
    monkeypatch.setattr(site.launcher.stopping, "wait", lambda s: pauses.append(s) if s > 1 else wait(0.01))
    site.duties.score()
    assert site.calls == [f"score --date {site.ago(0)} --if-missing"] * 5
    assert pauses == [400, 800, 1600, 1800]
    assert site.alerts == []


def test_one_alert_goes_out_at_the_deadline_with_the_runs_own_words(site):
    site = site(1, deadline_minutes=0.04)
    site.duties.score()
    (alert,) = site.alerts
    assert f"failed after {len(site.calls)} attempts. The cause of status 1." in alert


def test_a_failure_after_publishing_is_passed_on(site):
    site = site("0, with a flaw")
    site.duties.score()
    assert ["0, with a flaw" in alert for alert in site.alerts] == [True]
    assert len(site.calls) == 1


def test_the_scheduler_leaves_a_duckdb_file_to_other_processes(site, tmp_path):
    duckdb.connect(tmp_path / "w.duckdb").close()
    site = site(0, url="duckdb:///w.duckdb")
    assert "one process at a time" in status_in_another_process(site)
    build_scheduler(site.project, site.launcher)
    site.duties.score()
    assert "No scores are published" in status_in_another_process(site)


def status_in_another_process(site):
    command = [*churn_command(site.folder, []), "status"]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def test_a_usage_error_is_not_retried(site):
    site = site(2, 0)
    site.duties.score()
    assert len(site.calls) == len(site.alerts) == 1


@pytest.mark.parametrize(
    ("check_name", "attempts"), [("fresh", 3), ("source_fresh:tickets", 3), ("columns", 1)]
)
def test_refused_data_is_retried_only_if_the_snapshot_is_late(site, core_url, check_name, attempts):
    site = site(3, 3, 0, url=core_url if core_url.startswith("postgres") else "sqlite:///w.db")
    site.add_refusal("not_empty")
    site.add_refusal(check_name)
    site.duties.score()
    assert len(site.calls) == attempts
    assert ["data refused" in alert for alert in site.alerts] == ([True] if attempts == 1 else [])


def test_a_killed_job_is_reported_once_even_if_a_retry_succeeds(site):
    site = site("killed", "killed", 0)
    site.duties.score()
    assert len(site.calls) == 3
    assert ["killed by signal 9" in alert for alert in site.alerts] == [True]


def test_the_time_limit_ends_a_job_and_all_that_it_started(site):
    site = site("hang", time_limit_minutes=0.05, deadline_minutes=0)
    site.duties.score()
    assert ["time limit of 0.05 minutes" in alert for alert in site.alerts] == [True]
    assert wait_for(lambda: not is_alive(int((site.folder / "helper.pid").read_text())))


def test_after_downtime_a_query_that_looks_back_fills_the_gaps(site):
    site = site(0, 3, 0, looks_back=True)
    site.add("published", score_date=site.ago(4))
    site.add_run("unpublish", "succeeded", days_ago=2)
    site.duties.score()
    gaps = [f"score --from {site.ago(days)} --to {site.ago(days)}" for days in (3, 1)]
    assert site.calls == [f"score --date {site.ago(0)} --if-missing", *gaps]

    for days in (0, 1):
        site.add("published", score_date=site.ago(days))
    site.duties.score()
    assert len(site.calls) == 3, "the refused date must not be tried, and reported, every night"
    assert [f"Catching up on {site.ago(3)} failed" in alert for alert in site.alerts] == [True]


def test_after_downtime_any_other_query_scores_today_only(site):
    site = site(0)
    site.add("published", score_date=site.ago(4))
    site.duties.score()
    assert site.calls == [f"score --date {site.ago(0)} --if-missing"]


def test_dates_that_were_scored_ahead_by_mistake_do_not_stop_the_nights(site):
    site = site(0)
    site.add("published", score_date=site.ago(-30))
    site.add_run("unpublish", "succeeded", days_ago=-60)
    withdrawn_yesterday = {"score_date": site.ago(0), "started_at": now() - dt.timedelta(1)}
    site.add("runs", run_id="early", job="unpublish", status="succeeded", **withdrawn_yesterday)
    site.duties.score()
    assert site.calls == [f"score --date {site.ago(0)} --if-missing"]


def test_a_warehouse_that_is_down_is_waited_for(site, postgresql):
    site = site(0, url=postgresql.new_database(), retry_seconds=0.2)
    night = threading.Thread(target=site.duties.score)
    postgresql.stop()
    try:
        night.start()
        night.join(1)
        assert night.is_alive()
    finally:
        postgresql.start()
    night.join()
    assert (len(site.calls), site.alerts) == (1, [])


def test_a_retrain_is_left_to_whoever_has_done_it_or_is_doing_it(site):
    site, monthly = site(4), Crontab("0 3 1 * *", "UTC")
    site.duties.retrain(monthly)
    site.add_run("retrain", "succeeded")
    site.duties.retrain(monthly)
    assert (site.calls, site.alerts) == (["retrain"], [])


def test_missing_scores_are_reported_once_a_date(site):
    site = site(0)
    watchdog = Watchdog(site.project)
    watchdog.look()
    watchdog.look()
    assert ["no fresh scores" in alert for alert in site.alerts] == [True]


def test_a_date_in_the_future_does_not_hide_missing_scores(site):
    site = site(0)
    site.add("published", score_date=site.ago(-400))
    Watchdog(site.project).look()
    (alert,) = site.alerts
    assert "are due" in alert and "in the future" in alert


def test_a_time_that_was_missed_by_an_hour_still_runs(site):
    site = site(0)
    scheduler = build_scheduler(site.project, site.launcher)
    scheduler.modify_job("score", next_run_time=now() - dt.timedelta(hours=1))
    scheduler.start()
    try:
        assert wait_for(lambda: site.calls)
        following = scheduler.get_job("score").next_run_time
    finally:
        scheduler.shutdown()
    assert following == Crontab("0 2 * * *", site.project.settings.schedule.timezone).next_fire(now()).moment


def test_sigterm_stops_the_scheduler_and_its_job(site):
    site = site(0)
    with start_churn(site.folder, "schedule", "--json-logs") as scheduler:
        try:
            (job,) = wait_for(
                lambda: [p for p in psutil.Process(scheduler.pid).children() if "score" in p.cmdline()],
                every=0.01,
            )
            assert "--json-logs" in job.cmdline()
        finally:
            scheduler.terminate()
        output = scheduler.communicate(timeout=120)[0]
    assert scheduler.returncode == 0
    assert json.loads(output.splitlines()[-1])["message"] == "The scheduler has stopped."
    assert not is_alive(job.pid)


def test_a_missing_query_stops_the_scheduler_at_its_start(site):
    site = site(0)
    (site.folder / "sql/snapshot.sql").unlink()
    assert "There is no sql/snapshot.sql" in churn(site.folder, "schedule", status=2)
