"""Time alone is not drift. A shop whose data began one January, and whose customers buy and stay in summer."""

import datetime as dt
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from churn_jobs.checks.ageing import Ageing, Steps
from churn_jobs.checks.learn_suite import recent_periods
from churn_jobs.checks.profiles import Histogram, Profile, profiles_json, read_profiles
from churn_jobs.monitoring.drift import measure_drift
from churn_jobs.monitoring.status import health
from churn_jobs.retrain import retrain
from churn_jobs.score import score
from churn_models.arrays import sigmoid
from churn_models.data.columns import Column
from tests.support.projects import bundle_of, put_table, read, write_project

TRAINED_MONTHS, JUNE = 14, 17


def day_of(month):
    return dt.date(2024 + month // 12, month % 12 + 1, 1)


@cache
def months():
    random, size, frames = np.random.default_rng(0), 1400, []
    joined, pace = np.maximum(random.integers(-40, 20, size), 0), random.gamma(6, 1, size)
    first_day, total = 30 * joined - random.integers(1, 30, size), np.zeros(size)
    for month in range(20):
        winter, here = np.cos(2 * np.pi * month / 12), joined <= month
        recent, complaints = random.poisson(pace * (1 - 0.5 * winter)), random.poisson(1, size)
        total = total + here * np.where(random.random(size) < 0.03, -1, recent)  # some are refunds
        columns = {
            "id": np.arange(size),
            "day": str(day_of(month)),
            "days_known": (day_of(month) - day_of(0)).days - first_day,
            "bought_ever": total,
            "bought_lately": recent,
            "complaints": complaints,
            "churned": (random.random(size) < sigmoid(complaints - 2.5 + 0.8 * winter)).astype(int),
        }
        frames.append(pd.DataFrame(columns)[here])
    return frames


def drift_of(name, change=lambda values: values, month=JUNE, *, dated=True):
    history, column = pd.concat(months()[:TRAINED_MONTHS]), Column(name, "number")
    dates, values = history.day.to_numpy("datetime64[D]"), history[name].to_numpy(float)
    ageing = Ageing.find(values, Steps.between(history.id, dates))
    profile = Profile.learn(
        column, values, recent_periods(dates, len(dates)), dates if dated else None, ageing
    )
    histogram = Histogram(column, profile, day_of(month))
    histogram.add(change(months()[month][name].to_numpy(float)))
    return measure_drift(histogram, 0.2, "run", day_of(month))


@pytest.mark.parametrize("name", ["days_known", "bought_ever", "bought_lately"])
def test_age_and_season_are_not_drift(name):
    assert drift_of(name, dated=False).drifted
    assert drift_of(name).psi < 0.1 and drift_of(name).unfamiliar_share < 0.01


@pytest.mark.parametrize("name", ["days_known", "bought_ever", "bought_lately"])
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda values: values * 3, id="a smaller unit"),
        pytest.param(lambda values: values / 7, id="a larger unit"),
        pytest.param(lambda values: values * (np.arange(len(values)) % 2), id="half are zero"),
        pytest.param(
            lambda values: np.where(np.arange(len(values)) % 4, values, np.nan), id="some are missing"
        ),
    ],
)
def test_real_drift_in_such_a_column_is_found(name, change):
    assert drift_of(name, change).drifted


def test_a_summers_values_are_drift_in_winter():
    summer = months()[JUNE].bought_lately.to_numpy(float)
    assert drift_of("bought_lately", lambda _: summer, month=13).drifted


def gaps_on(month):
    """Each customer's value is new on every date, but they grow with the age of the data."""
    return np.random.default_rng(month).lognormal(0.2 * month, 1, 2000)


def drift_of_gaps(values, month, unlabelled=None):
    dates = np.repeat([day_of(month) for month in range(8)], 2000).astype("datetime64[D]")
    column, history = Column("gap", "number"), np.concatenate([gaps_on(month) for month in range(8)])
    learned = Profile.learn(column, history, recent_periods(dates, len(dates)), dates, None, unlabelled)
    histogram = Histogram(column, read_profiles(profiles_json({}, learned))[1], day_of(month))
    histogram.add(values)
    return measure_drift(histogram, 0.2, "run", day_of(month))


def test_a_steady_trend_is_not_drift_but_a_leap_or_a_turn_is():
    assert drift_of_gaps(gaps_on(12), month=12).psi < 0.05
    assert drift_of_gaps(gaps_on(12), month=8).drifted
    assert drift_of_gaps(gaps_on(3), month=10).drifted


def test_what_the_newest_snapshot_showed_at_training_is_not_drift():
    newest = {day_of(9): gaps_on(2)}
    assert drift_of_gaps(gaps_on(2), month=9).drifted
    assert not drift_of_gaps(gaps_on(2), month=9, unlabelled=newest).drifted
    assert drift_of_gaps(gaps_on(2) / 3, month=9, unlabelled=newest).drifted


def test_a_profile_of_an_earlier_release_neither_ages_nor_has_seasons():
    saved = {"edges": [1.0], "counts": [50, 50, 0], "low": 0, "high": 2, "spread": 0, "seasonal": False}
    _, profile = read_profiles(json.dumps({"features": {}, "score": saved}))
    histogram = Histogram(Column("tenure", "number"), profile, day_of(JUNE))
    histogram.add(np.full(100, 3.0))
    drift = measure_drift(histogram, 0.2, "run", day_of(JUNE))
    assert drift.drifted and drift.unfamiliar_share == 1


def test_retraining_is_not_due_in_another_season_on_a_projects_own_sql(spark, new_url, tmp_path):
    url, june = new_url("sqlite"), months()[JUNE]
    put_table(url, "history", pd.concat(months()[:TRAINED_MONTHS]))
    put_table(url, "tonight", june.drop(columns="churned"))
    project = write_project(tmp_path, url, data={"date": "day", "horizon_days": 28})
    retrain(project, as_of=day_of(TRAINED_MONTHS))
    list(score(project, [day_of(JUNE)]))

    assert health(project).retrain_reasons == []
    assert read(project, "SELECT check_name FROM churn_checks WHERE NOT success").check_name.tolist() == []
    scores = read(project, "SELECT churn_probability FROM churn_current").churn_probability
    assert scores.mean() == pytest.approx(june.churned.mean(), abs=0.04)
    card = bundle_of(project).attachments["card.md"]
    assert "follows the time of year" in card and "not drift: days_known, bought_ever." in card
