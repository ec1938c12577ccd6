import datetime as dt

import pytest

from churn_jobs.errors import LockHeld
from tests.faults.site import BEFORE_PUBLISH, MID_PUBLISH
from tests.support.commands import churn
from tests.support.inboxes import webhook
from tests.support.projects import execute
from tests.support.waiting import wait_for

slow, exhaustive = pytest.mark.slow, pytest.mark.exhaustive


@pytest.mark.parametrize(
    "engine", [pytest.param("postgresql", marks=slow), pytest.param("sqlite", marks=exhaustive)]
)
def test_two_schedulers_and_a_manual_run_publish_a_date_once(engine, new_site, new_url):
    with webhook(status=500) as hook:
        # So low a threshold makes the night drift, and the alert of that fails.
        site = new_site(new_url(engine), alerts={"urls": [hook.url]}, monitoring={"drift_threshold": 0.001})
        schedulers, manual = [site.start("schedule"), site.start("schedule")], site.start("score")
        wait_for(lambda: len(site.runs()))
        assert "holds the lock" in churn(site.folder, "score", status=4)
        assert manual.process.wait(600) in (0, 4), manual.output
        wait_for(
            lambda: all("Nothing more is due" in scheduler.output for scheduler in schedulers), seconds=600
        )
        for scheduler in schedulers:
            scheduler.process.terminate()
            scheduler.finish()
    runs = site.runs()
    assert (list(runs.status), str(runs.score_date[0])) == (["succeeded"], str(site.project.today()))
    assert site.reader.sees() == runs.run_id[0]
    assert ["drift began" in message for message in hook.messages] == [True]
    site.assert_whole()


@exhaustive
@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_run_whose_lock_connection_was_cut_cannot_publish(site):
    shown, job = site.reader.sees(), site.score_until(MID_PUBLISH)
    execute(
        site.project,
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks JOIN pg_database ON oid = database "
        "WHERE locktype = 'advisory' AND datname = current_database()",
    )
    site.resume()
    assert "lost the score lock" in job.finish(status=1)
    assert site.reader.sees() == shown
    site.assert_whole()


@exhaustive
@pytest.mark.parametrize("engine", ["mariadb"])
def test_a_killed_runs_lease_holds_and_then_expires(site):
    job = site.score_until(MID_PUBLISH)
    job.process.kill()
    with pytest.raises(LockHeld), site.project.warehouse.lock("score", wait_seconds=0):
        pass
    with site.project.warehouse.lock("score", wait_seconds=120):
        site.assert_whole()
    site.assert_published(site.score())
    assert site.runs().status.iloc[-2] == "failed"


@exhaustive
@pytest.mark.parametrize("engine", ["mariadb"])
def test_a_frozen_run_whose_lease_was_taken_cannot_publish(site):
    shown, job = site.reader.sees(), site.score_until(BEFORE_PUBLISH)
    job.process.suspend()
    with site.project.store.runs.lock("score", wait_seconds=120):
        job.process.resume()
        site.resume()
        assert "lost the score lock" in job.finish(status=1)
    assert site.reader.sees() == shown
    site.assert_whole()


@exhaustive
def test_the_scheduler_waits_for_a_late_snapshot_and_then_fills_the_gap(new_site, new_url):
    with webhook() as hook:
        site = new_site(new_url("sqlite"), alerts={"urls": [hook.url]})
        (site.folder / "sql/snapshot.sql").write_text(
            "SELECT * FROM tonight WHERE :score_date <= (SELECT day FROM loaded)"
        )
        today = site.project.today()
        days = [str(today - dt.timedelta(back)) for back in (2, 1, 0)]
        execute(site.project, f"CREATE TABLE loaded AS SELECT '{days[1]}' AS day")
        site.start("score", "--date", days[0]).finish()
        scheduler = site.start("schedule")
        scheduler.await_(lambda: "will be tried again" in scheduler.output)
        execute(site.project, f"UPDATE loaded SET day = '{today}'")
        scheduler.await_(lambda: len(site.read("SELECT * FROM churn_published")) == 3)
    nights = site.read("SELECT score_date, live FROM churn_published ORDER BY published_at")
    assert nights.to_numpy().tolist() == [[days[0], 1], [days[2], 1], [days[1], 0]]
    assert "the snapshot is empty" in site.runs().error[1]
    assert not [message for message in hook.messages if "drift" not in message]
    site.assert_whole()
