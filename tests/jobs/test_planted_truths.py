"""The jobs against a simulation whose truth is known. One model, trained a year before its end, starts each."""

import datetime as dt
import shutil
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pytest

from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_jobs.score import score
from tests.support.projects import bundle_of, read
from tests.support.subscribers import Scenario, Simulation
from tests.support.weekly import Playback

SCENARIO = Scenario(end=dt.date(2026, 6, 1), customers=5000)
START = SCENARIO.end - dt.timedelta(weeks=52)
SETTINGS = {
    "model": {"trials": 0, "epochs": 1},
    "retention": {"max_contacts": 400, "offer_cost": 2},
}


def after(weeks):
    return START + dt.timedelta(weeks=weeks)


def simulation_on(day, scenario=SCENARIO):
    simulation = Simulation(scenario)
    simulation.advance_to(day)
    return simulation


@pytest.fixture(scope="module")
def fork(tmp_path_factory):
    """Gives a copy of the trained project, whose future differs as planted."""
    trained = Playback.start(tmp_path_factory.mktemp("trained"), SCENARIO, START, settings=SETTINGS).project
    retrain(trained, as_of=START)
    trained.warehouse.close()

    def fork(**planted):
        folder = shutil.copytree(trained.folder, tmp_path_factory.mktemp("fork"), dirs_exist_ok=True)
        return Playback(Project.open(folder), simulation_on(START, replace(SCENARIO, **planted)))

    return fork


# Steps of six days meet every weekly snapshot, and at every age.
@pytest.mark.parametrize(
    "step", [pytest.param(6, marks=pytest.mark.slow), pytest.param(1, marks=pytest.mark.exhaustive)]
)
def test_a_year_of_ordinary_nights_passes_the_checks(fork, spark, step):
    playback = fork()
    playback.advance_to(SCENARIO.end)
    nights = list(score(playback.project, [START + dt.timedelta(days) for days in range(0, 365, step)]))
    assert len(nights) == len(range(0, 365, step))
    assert all(night.rows_scored == night.rows_read > 3000 for night in nights)


@pytest.mark.slow
def test_retraining_after_the_cause_of_churn_changed_replaces_the_champion(fork):
    playback = fork(new_cause_from=after(1))
    playback.advance_to(after(44))
    retrained = retrain(playback.project, as_of=after(44))
    assert (retrained.version, retrained.status) == (2, "champion")
    assert "95% interval +" in retrained.verdict  # clearly better, and not merely no worse


@pytest.fixture(scope="module")
def campaign(fork):
    """Sixteen weeks in which a contact takes away four fifths of the risk."""
    playback = fork(campaign_effect=0.8)
    list(score(playback.project, playback.live_nights(after(16))))
    return playback.project


@pytest.mark.slow
def test_a_planted_campaign_effect_is_recovered_within_its_interval(campaign):
    project = campaign
    (effect,) = read(project, "SELECT * FROM churn_campaign_effect").itertuples()
    flagged = read(project, "SELECT * FROM churn_campaign WHERE arm = 'flagged' AND churned IS NOT NULL")
    uncontacted = pa.Table.from_batches(simulation_on(after(16)).snapshots(START)).to_pandas()
    would_have = uncontacted.set_index(["customer_id", uncontacted.snapshot_date.astype(str)]).churned
    truth = would_have[pd.MultiIndex.from_frame(flagged[["customer_id", "entered_on"]])].mean()
    assert effect.effect_low < truth - flagged.churned.mean() < effect.effect_high
    assert effect.conclusion == "helps"


@pytest.mark.slow
def test_a_model_retrained_after_the_campaign_is_calibrated_on_untreated_customers(campaign):
    project = campaign
    retrained = retrain(project, as_of=after(16))
    assert retrained.card["data"]["reweighted"]
    # Other people altogether, whom nobody ever contacts.
    others = simulation_on(after(20), replace(SCENARIO, seed=1, customers=30_000))
    rows = pa.Table.from_batches(others.snapshots(after(16))[:1])
    bundle = bundle_of(project, retrained.version)
    encoded = bundle.encoder.encode(bundle.encoder.clean(rows).table, after(16))
    known = pd.DataFrame(
        {"predicted": bundle.predict(encoded)["churn_probability"], "churned": rows["churned"].to_numpy()}
    )
    for group in (known, known.nlargest(len(known) // 5, "predicted")):
        assert group.predicted.mean() == pytest.approx(group.churned.mean(), rel=0.15)


@pytest.mark.slow
def test_no_effect_is_reported_where_none_was_planted_and_drift_only_where_it_was(fork):
    playback = fork(campaign_effect=0, drift_from=after(6))
    nights = list(score(playback.project, playback.live_nights(after(7))))
    (effect,) = read(playback.project, "SELECT * FROM churn_campaign_effect").itertuples()
    assert effect.flagged > 500
    assert effect.conclusion == "no clear effect"
    assert [night.drifted for night in nights] == [[]] * 6 + [["buffering_minutes"]] * 2
