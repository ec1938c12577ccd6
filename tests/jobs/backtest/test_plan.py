"""The dates that are replayed, and what is refused before any training."""

import datetime as dt
import shutil

import pytest

from churn_jobs.backtest.plan import plan_steps
from churn_jobs.settings import DEFAULT_URL
from tests.support.commands import churn
from tests.support.projects import write_project
from tests.support.projects_from_files import start_project
from tests.support.raw_tables import EVENTS, csv, day, purchases, purchases_csv


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    start_project(folder, purchases_csv(purchases(60, -300, 0)), *EVENTS)
    return folder


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([day(-50), day(-60)], 2, f"--from is {day(-50)}, which is after --to, {day(-60)}"),
        ([day(-50), "2999-01-01"], 2, "in the future"),
        ([day(-450), day(-50), "--every", 1], 2, "401 dates, and a backtest replays at most 400"),
        ([day(-200), day(-50), "--every", 1, "--retrain-every", 2], 2, "76 models, and a backtest trains at most 60"),
        ([day(-290), day(-50)], 3, f"too little history before --from {day(-290)}"),
        ([day(-20), day(0)], 3, f"No date from {day(-20)} on has an outcome yet"),
        ([day(-60), day(-50), "--accept", "not_empty"], 2, "not_empty cannot be accepted"),
        ([day(-60), day(-50), "--output", "/no/such/page.html"], 2, "cannot be written"),
    ],
)  # fmt: skip
def test_refusals(events, options, status, message):
    first, last, *rest = options
    output = churn(events, "backtest", "--from", first, "--to", last, *rest, status=status)
    assert message in output
    assert "Retraining" not in output


def test_history_that_gives_no_model_is_refused_with_the_cause(events, tmp_path):
    folder = shutil.copytree(events, tmp_path / "project")
    output = churn(folder, "backtest", "--from", day(-265), "--to", day(-50), status=3)
    assert f"The history before {day(-265)} gives no model to start with, so try a later --from." in output
    assert not list((folder / ".churn/staging").iterdir())


def test_a_project_must_have_a_past(tmp_path):
    def refusal(status=2):
        return churn(tmp_path, "backtest", "--from", day(-60), "--to", day(-50), status=status)

    start_project(
        tmp_path, csv("id,at,churned", (1, day(-70), 0), (2, day(0), 1)), "--id", "id", "--label", "churned"
    )
    assert "this project has no data.date" in refusal()
    dated = {"training": "SELECT * FROM t", "data": {"date": "at", "horizon_days": 30}}
    write_project(tmp_path, DEFAULT_URL, snapshot="SELECT * FROM t", **dated)
    assert "needs sql/snapshot.sql to use :score_date" in refusal()
    write_project(tmp_path, DEFAULT_URL, snapshot="SELECT * FROM t WHERE at = :score_date", **dated)
    assert f"the labelled data runs from {day(-70)} to {day(0)}" in refusal(3)


@pytest.mark.parametrize(
    ("schedule", "retrain_every", "retrains"),
    [
        (None, None, {}),
        ("0 4 1 * *", None, {"02-02": "02-01", "03-02": "03-01"}),
        ("0 4 2 * *", None, {"02-16": "02-02"}),  # on the day itself, the night is scored before it
        ("0 4 1 * *", 0, {}),
        ("0 4 1 * *", 20, {"02-02": "02-02", "03-02": "03-02"}),
    ],
)
def test_it_retrains_when_the_schedule_would_have(tmp_path, schedule, retrain_every, retrains):
    project = write_project(tmp_path, DEFAULT_URL, schedule={"retrain": schedule or ""})
    first, *later = plan_steps(project, dt.date(2026, 1, 5), dt.date(2026, 3, 10), 14, retrain_every)
    assert (first.retrain_as_of, len(later)) == (first.date, 4)
    assert {f"{s.date:%m-%d}": f"{s.retrain_as_of:%m-%d}" for s in later if s.retrain_as_of} == retrains
