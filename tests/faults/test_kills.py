import ipaddress

import psutil
import pytest

from tests.faults.site import MID_PUBLISH

both_engines = pytest.mark.parametrize("engine", ["sqlite", "postgresql"])

# Each is a moment for pausing_churn.py, or something to see in the running job.
WHILE_ADDING = [
    "INSERT INTO churn_runs",
    "INSERT INTO churn_runs > COMMIT",
    lambda job: job.descendants("java"),
    "Reading the snapshot",
    "half of churn_checks",
    "Checking",
    lambda job: job.python_workers(),
    "Scoring on Spark",
    "loading churn_scores",
    "half of churn_scores",
    "half of churn_retention_flags",
    "half of churn_reasons",
    "INSERT INTO churn_published",
    "INSERT INTO churn_published > COMMIT",
]
WHILE_REPLACING = [
    "DELETE FROM churn_scores > DELETE",
    "loading churn_scores",
    "half of churn_scores",
    "loading churn_drift",
    "INSERT INTO churn_published > UPDATE churn_runs",
    "INSERT INTO churn_published > COMMIT",
]
ONCE_COMMITTED = ["Publishing", "Monitoring"]
# Without transactions. The night is decided when the state commits, and shown when churn_writes has its rows.
_RUN_ENDS = "loading churn_published > UPDATE churn_runs"
WHILE_APPENDING = [
    "half of churn_scores",
    "loading churn_retention_flags",
    "loading churn_reasons",
    "loading churn_tier_totals",
    "loading churn_published",
    f"{_RUN_ENDS} > COMMIT",
]
WHILE_APPENDING_AGAIN = ["loading churn_scores", _RUN_ENDS]
BEFORE_SHOWING, ONCE_SHOWN = "loading churn_writes", "loading churn_writes > UPDATE churn_state"


def kill_at(site, moment, *, again=False, committed=False):
    """Also checks that this run cleared up after the last, which may have been killed too."""
    shown, leftovers, earlier = site.reader.sees(), site.staging(), set(site.runs().run_id)
    if callable(moment):
        job = site.score(again=again)
        job.await_(lambda: moment(job))
    else:
        job = site.score_until(moment, again=again)
    if committed:
        shown = site.runs().run_id.iloc[-1]
    assert site.reader.sees() == shown
    job.kill()

    assert site.reader.sees() == shown
    site.assert_whole()
    assert not site.staging() & leftovers
    assert not earlier & set(site.runs().query("status == 'running'").run_id)


@pytest.mark.slow
@both_engines
def test_a_run_killed_in_mid_publish_is_cleared_up_by_the_next(site):
    kill_at(site, MID_PUBLISH, again=True)
    assert site.staging()
    assert site.runs().status.iloc[-1] == "running"

    job = site.score()
    # The same run shows that Spark keeps to loopback, and that it gets over the death of a worker.
    worker = job.await_(job.python_workers)[0]
    listening = [
        ipaddress.ip_address(socket.laddr.ip)
        for process in (job.process, *job.descendants())
        for socket in process.net_connections()
        if socket.status == psutil.CONN_LISTEN
    ]
    worker.kill()
    assert listening
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in listening)
    site.assert_published(job)
    killed = site.runs().iloc[-2]
    assert (killed.status, "was killed" in killed.error) == ("failed", True)


@pytest.mark.exhaustive
@both_engines
def test_sigkill_at_any_moment_leaves_whole_nights(site):
    for moment in WHILE_ADDING:
        kill_at(site, moment)
    for moment in ONCE_COMMITTED:
        kill_at(site, moment, committed=True)
    for moment in WHILE_REPLACING:
        kill_at(site, moment, again=True)
    site.assert_published(site.score())


@pytest.mark.exhaustive
@pytest.mark.parametrize("engine", ["trino"])
def test_sigkill_at_any_step_of_an_append_leaves_whole_nights(site):
    for moment in WHILE_APPENDING:
        kill_at(site, moment)
    for moment in WHILE_APPENDING_AGAIN:
        kill_at(site, moment, again=True)
    kill_at(site, BEFORE_SHOWING, again=True)
    with site.project.store.runs.lock("score"):  # as the next run begins
        assert site.reader.sees() == site.runs().run_id.iloc[-1]
    kill_at(site, ONCE_SHOWN, committed=True)
    site.assert_published(site.score())
    stored = site.read("SELECT DISTINCT run_id FROM churn_scores_rows")
    assert set(stored.run_id) <= set(site.runs().query("status == 'succeeded'").run_id)


@pytest.mark.exhaustive
@both_engines
def test_sigterm_in_mid_publish_is_recorded_and_cleans_up(site):
    shown, job = site.reader.sees(), site.score_until("half of churn_scores", again=True)
    job.process.terminate()
    assert "Stopped by a signal" in job.finish(status=1)
    assert (site.reader.sees(), site.runs().status.iloc[-1], site.staging()) == (shown, "failed", set())
    site.assert_whole()
