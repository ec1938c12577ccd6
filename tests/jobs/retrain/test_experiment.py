import datetime as dt
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from churn_jobs.errors import DataRefused
from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_jobs.retrain.campaigns import MOST_QUERIES, campaign_trial, finished_members, snapshot_days
from churn_jobs.retrain.experiment import attach_uplift
from churn_jobs.retrain.history import TREATED, read_history
from churn_jobs.score import score
from churn_jobs.store.schema import create_tables
from churn_models import Encoder
from churn_models.uplift.model import UpliftModel
from tests.support.commands import churn
from tests.support.projects import bundle_of, put_table, read, subscribers, table_of, write_project
from tests.support.projects_from_files import query_rows, start_project
from tests.support.raw_tables import DAY, EVENTS, day, purchases, purchases_csv

QUICK = {"CHURN_MODEL__TRIALS": "0", "CHURN_MODEL__EPOCHS": "2"}
DATED = {"date": "day", "horizon_days": 30}
MONTHS = ["2026-01-01", "2026-02-01", "2026-03-01", "2026-04-01"]


@pytest.fixture
def project_on(new_url, tmp_path):
    def make(frame, **options):
        put_table(url := new_url("sqlite"), "history", frame)
        project = write_project(tmp_path, url, **options)
        create_tables(project.warehouse, "shop", "integer")
        return project

    return make


def history_of(project, as_of=dt.date(2026, 4, 1)):
    return read_history(project, as_of, lambda *_: None)


def add_members(project, campaign="c", control_share=0.5, **columns):
    rows = pd.DataFrame({"campaign": campaign, "control_share": control_share, **columns})
    with project.warehouse.transaction() as connection:
        batches = pa.Table.from_pandas(rows, preserve_index=False).to_batches()
        project.warehouse.write(connection, table_of(project, "campaign"), batches)


def test_risk_is_learned_from_the_untreated_and_controls_stand_for_the_treated(project_on):
    arms = ["YES", "true", "1", "No", "0", "False", None, " "]
    frame = pd.DataFrame({"id": range(8), "x": range(8), "offer": arms, "churned": [0, 1] * 4})
    history = history_of(project_on(frame, data={"treatment": "Offer"}))
    assert history.features.column_names == history.trial.features.column_names == ["x"]
    assert history.ids.to_pylist() == [3, 4, 5, 6, 7] and history.skipped == {TREATED: 3}
    assert history.weights.tolist() == [2, 2, 2, 1, 1]
    assert history.trial.treated.tolist() == [True] * 3 + [False] * 3


def test_an_unknown_arm_is_refused_by_name(project_on):
    frame = pd.DataFrame({"id": range(3), "x": 1, "offer": ["yes", "no", "by post"], "churned": [0, 1, 0]})
    with pytest.raises(DataRefused, match="'offer' holds 'by post'"):
        history_of(project_on(frame, data={"treatment": "offer"}))


def test_an_assignment_that_was_not_random_is_refused_before_training(project_on):
    frame = subscribers().assign(id=range(1500))
    frame["offer"] = np.random.default_rng(5).random(1500) < np.where(frame.contract == "Monthly", 0.7, 0.3)
    with pytest.raises(DataRefused, match=r"'offer' was not assigned at random.* from 'contract' \("):
        history_of(project_on(frame, data={"treatment": "offer"}))


def test_a_share_that_changes_between_waves_is_random_but_before_and_after_is_not(project_on):
    random, month = np.random.default_rng(0), np.arange(3000) % 3
    frame = pd.DataFrame({"id": range(3000), "day": np.take(MONTHS, month), "month": month})
    frame = frame.assign(churned=random.random(3000) < 0.2, offer=random.random(3000) < 0.2 + 0.5 * month)
    trial = history_of(project_on(frame, data={"treatment": "offer", **DATED}), dt.date(2026, 6, 1)).trial
    assert np.unique(trial.propensity) == pytest.approx([0.2], abs=0.04)  # February's labels are not mature
    frame = frame.assign(day=np.take(["2025-11-01", "2025-12-01", "2026-03-01"], month))
    trial = history_of(project_on(frame, data={"treatment": "offer", **DATED})).trial
    assert np.unique(trial.propensity) == pytest.approx([0.2, 0.7], abs=0.04)
    with pytest.raises(DataRefused, match="predicted from 'day'"):
        history_of(project_on(frame.assign(offer=month == 1), data={"treatment": "offer", **DATED}))


def test_init_keeps_the_treatment_out_of_the_snapshot_and_checks_it(tmp_path):
    rows = "id,day,x,offer,arm,gone\n1,2026-01-01,5,Yes,a,1\n2,2026-01-01,6,no,b,0\n3,2026-01-01,1,,b,0\n"
    options = ["--id", "id", "--label", "gone", "--date", "day", "--treatment"]
    assert "1 treated and 1 control rows" in start_project(tmp_path, rows, *options, "OFFER")
    assert Project.open(tmp_path).settings.data.treatment == "offer"
    assert (
        "offer" in query_rows(tmp_path, "training")[0] and "offer" not in query_rows(tmp_path, "snapshot")[0]
    )
    again = ["init", "--force", "--table", "t", *options]
    assert "'arm' holds 'b'" in churn(tmp_path, *again, "arm", status=3)
    assert "needs both" in churn(tmp_path, *again, "offer", "--where", "id <> 2", status=3)
    assert "--treatment cannot be used with --event-time" in churn(
        tmp_path,
        "init",
        "--table",
        "t",
        "--id",
        "id",
        "--event-time",
        "day",
        "--treatment",
        "offer",
        status=2,
    )
    assert "the same column" in churn(tmp_path, *again, "gone", status=2)


def panel(customers=4):
    """x tells the date that a row is from."""
    rows = [(n, month, place, n % 2) for place, month in enumerate(MONTHS) for n in range(customers)]
    return pd.DataFrame(rows, columns=["id", "day", "x", "churned"])


def test_only_first_entries_since_the_start_whose_outcome_was_known_count(project_on):
    project = project_on(panel(), data=DATED, retention={"campaign_start": day(-50)})
    entries = [day(-40), day(-40), day(-29), day(-60), day(-40)]
    add_members(
        project,
        customer_id=range(5),
        entered_on=entries,
        arm="flagged",
        churned=[True, None, True, True, True],
    )
    add_members(project, "later", customer_id=[0, 1, 3], entered_on=day(-35), arm="flagged", churned=False)
    churn(project.folder, "forget", "4")
    members = finished_members(project, DAY).sort_by("customer_id")
    assert members.select(["customer_id", "churned"]).to_pydict() == {
        "customer_id": [0, 3],
        "churned": [True, False],
    }


@pytest.mark.parametrize(
    "snapshot",
    [
        "SELECT * FROM history WHERE day = (SELECT MAX(day) FROM history WHERE day <= :score_date)",
        "SELECT * FROM history WHERE day = '2026-04-01'",
    ],
)
def test_features_are_never_from_after_the_entry(project_on, snapshot):
    project = project_on(panel(), data=DATED, snapshot=snapshot)
    entries = [dt.date(2026, 1, 31), dt.date(2026, 2, 1), dt.date(2026, 2, 20)]
    arms = ["flagged", "control", "flagged"]
    add_members(project, control_share=0.2, customer_id=range(3), entered_on=entries, arm=arms, churned=True)
    bundle = SimpleNamespace(encoder=Encoder().fit(panel()[["x"]]), attachments={})
    trial = campaign_trial(project, finished_members(project, day(60)), bundle, day(60))
    found = zip(trial.ids.to_pylist(), trial.features["x"].to_pylist(), trial.treated, strict=True)
    assert sorted(found) == [(0, 0, True), (1, 1, False), (2, 1, True)] and (trial.propensity == 0.8).all()


@pytest.mark.parametrize(("nights", "stale_days", "share"), [(30, 0, 1), (90, 2, 1), (420, 6, 0.5)])
def test_many_nights_share_a_few_earlier_snapshots(nights, stale_days, share):
    entries = np.datetime64("2026-01-01") + np.arange(nights)
    days = snapshot_days(entries)
    ages = (entries - days)[~np.isnat(days)].astype(int)
    assert len(np.unique(days[~np.isnat(days)])) == MOST_QUERIES
    assert (ages.min(), ages.max(), len(ages) / nights) == (0, stale_days, share)


@pytest.mark.parametrize(
    ("members", "why"), [(0, None), (300, "too small"), (900, "does not use :score_date")]
)
def test_a_campaign_that_cannot_be_used_leaves_only_a_summary(project_on, members, why):
    project, numbers = project_on(panel(), data={"horizon_days": 30}), np.arange(members)
    if members:
        arms = np.where(numbers % 2, "flagged", "control")
        add_members(project, customer_id=numbers, entered_on=day(-40), arm=arms, churned=numbers % 3 == 0)
    bundle = SimpleNamespace(encoder=Encoder().fit(panel()[["x"]]), attachments={}, card={})
    attach_uplift(project, history_of(project), SimpleNamespace(bundle=bundle))
    assert not bundle.attachments and list(bundle.card.get("uplift", [])) == ["summary"] * bool(why)
    assert not why or why in bundle.card["uplift"]["summary"]


@pytest.mark.slow
def test_a_past_experiment_from_init_to_published_uplift(tmp_path, spark):
    frame, random = subscribers(5000), np.random.default_rng(3)
    frame["offer"], chance = random.choice(["Yes", "No"], 5000), random.random(5000)
    frame.loc[(frame.offer == "Yes") & (frame.region == "North") & (chance < 0.9), "churned"] = 0
    frame.loc[(frame.offer == "Yes") & (frame.region == "South") & (chance < 0.2), "churned"] = 1
    start_project(
        tmp_path, frame.to_csv(index=False), "--id", "id", "--label", "churned", "--treatment", "offer"
    )
    churn(tmp_path, "retrain", env=QUICK)
    project = Project.open(tmp_path)
    card = json.loads(project.store.registry.champion().card)
    assert card["rows"] == (frame.offer == "No").sum() and "offer" not in bundle_of(project).encoder.names_
    assert card["uplift"]["beats_risk"] and "ranked by effect" in card["uplift"]["summary"]
    assert "| 30%" in churn(tmp_path, "models", "card").partition("Qini curve")[2]

    list(score(project, [project.today()]))
    scores = read(project, "SELECT uplift, region FROM churn_current JOIN t ON customer_id = t.id")
    means = scores.groupby("region").uplift.mean()
    assert scores.uplift.notna().mean() > 0.99
    assert means["North"] > 0.12 and means["South"] < -0.06 and abs(means["East"]) < 0.05


@pytest.mark.exhaustive
def test_our_own_campaign_on_generated_sources(tmp_path, monkeypatch):
    for name, value in QUICK.items():
        monkeypatch.setenv(name, value)
    start_project(tmp_path, purchases_csv(purchases(1500, first=-200)), *EVENTS)
    project, random = Project.open(tmp_path), np.random.default_rng(0)
    create_tables(project.warehouse, project.settings.name, "integer")
    then = pd.DataFrame(query_rows(tmp_path, "snapshot", day(-40)))
    flagged = random.random(len(then)) < 0.5
    churned = random.random(len(then)) < np.where(flagged & (then.recency_days < 5), 0.05, 0.5)
    arms = np.where(flagged, "flagged", "control")
    add_members(project, customer_id=then.who, entered_on=day(-40), arm=arms, churned=churned)

    uplift = retrain(project, as_of=DAY).card["uplift"]
    assert uplift["treated"] == flagged.sum() and uplift["qini"]["low"] > 0
    bundle, now = bundle_of(project, 1), pd.DataFrame(query_rows(tmp_path, "snapshot", DAY))
    matrix = bundle.encoder.transform(now, DAY)
    risk = bundle.predict(matrix, None, DAY)["churn_probability"].to_numpy()
    effects = pd.Series(UpliftModel.of(bundle.attachments).predict(matrix, risk).uplift)
    assert effects.notna().mean() > 0.97  # though every total has grown since
