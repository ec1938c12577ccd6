import json
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest

from churn_models import Bundle, train
from churn_models.arrays import sigmoid
from churn_models.training.operating_points import OperatingPoints
from churn_models.training.seasons import find_season
from tests.churn_models.simulated import QUICK, customers, monthly_dates, rows_of

PER_MONTH = 700


def winter(months):
    return 0.7 * np.cos(2 * np.pi * np.asarray(months) / 12)


def rows_with(shifts, per_month=2000):
    """A shift of the log odds for each month, from January 2024."""
    risks = sigmoid(np.repeat(shifts, per_month) - 1.5)
    labels = (np.random.default_rng(0).random(len(risks)) < risks).astype(int)
    return rows_of(pd.DataFrame({"risk": risks}), labels, dates=monthly_dates(len(shifts), per_month))


@pytest.mark.parametrize(
    "shifts",
    [
        pytest.param(np.zeros(26), id="flat"),
        pytest.param(np.arange(14) * 0.08, id="a trend"),
        pytest.param(np.exp(-np.arange(14) / 3), id="a cohort that settles"),
        pytest.param(0.8 * (np.arange(14) > 6), id="a new level"),
        pytest.param(0.8 * (np.arange(14) == 6), id="one bad month"),
        pytest.param(winter(np.arange(10)), id="under a year"),
    ],
)
def test_no_season_is_found_in(shifts):
    assert not find_season(rows_with(shifts), 30)


def test_a_swing_that_did_not_repeat_counts_for_little():
    rows = rows_with(winter(np.arange(26)) * (np.arange(26) < 9))
    assert np.abs(find_season(rows, 30).shifts(rows.dates)).max() < winter(0) / 3


@pytest.mark.parametrize(
    ("season", "months", "trend"),
    [(winter, 13, 0), (winter, 26, 0.05), (lambda months: 0.9 * (months % 12 == 11), 26, 0)],
)
def test_a_season_is_found_apart_from_the_trend_and_changes_smoothly(season, months, trend):
    found = find_season(rows_with(season(np.arange(months)) + trend * np.arange(months)), 30)
    assert np.std(found.shifts(monthly_dates(12, 1)) - season(np.arange(12))) < 0.08
    assert np.abs(np.diff(found.shifts(np.arange("2026", "2028", dtype="datetime64[D]")))).max() < 0.05


def test_a_season_that_the_features_explain_is_not_counted_twice():
    """More customers are due to renew in winter, and no customer's own risk depends on the date."""
    random, months = np.random.default_rng(0), np.repeat(np.arange(26), 2000)
    margins = np.where(random.random(len(months)) < 0.3 + 0.35 * winter(months), 0.0, -3.0)
    labels = (random.random(len(months)) < sigmoid(margins)).astype(int)
    rows = rows_of(pd.DataFrame({"margin": margins}), labels, dates=monthly_dates(26, 2000))
    of_the_rate = find_season(rows, 30)
    left = OperatingPoints.fit(rows, np.tile(rows.matrix.T, (2, 1)), of_the_rate).season
    assert np.std(of_the_rate.shifts(rows.dates)) > 0.5 and np.std(left.shifts(rows.dates)) < 0.1


def on_months(months, seed=0):
    """Customers with a tenure that the start of the data caps, so that it tells the date."""
    months = np.repeat(months, PER_MONTH)
    frame, labels, risks = customers(len(months), seed, shift=winter(months))
    tenure = np.minimum(np.random.default_rng(seed).exponential(900, len(months)), 30 * months + 30)
    return frame[["complaints", "plan"]].assign(tenure=tenure), labels, risks


def trained_on(frame, labels):
    dates = monthly_dates(len(frame) // PER_MONTH, PER_MONTH)
    return train(
        frame, labels, ids=frame.index, dates=dates, horizon_days=30, options=replace(QUICK, epochs=2)
    )


@pytest.fixture(scope="module")
def seasonal():
    return trained_on(*on_months(np.arange(25))[:2])


@pytest.mark.parametrize("month", [26, 30, 35])
def test_later_months_are_predicted_with_their_own_season(seasonal, month):
    frame, _, risks = on_months([month], seed=1)
    scores = seasonal.bundle.score(frame, date=monthly_dates(month + 1, 1)[-1])
    assert scores.mean().tolist() == pytest.approx([risks.mean()] * 3, abs=0.03)


def test_the_reported_rows_have_no_part_in_their_season(seasonal):
    frame, labels, _ = on_months(np.arange(25))
    labels[seasonal.held_out["row"]] ^= 1
    assert trained_on(frame, labels).held_out.equals(seasonal.held_out)
    card = seasonal.bundle.card
    assert card["season"]["in_figures"] and card["season"]["seen_twice"]
    assert card["metrics"]["blend"]["calibration_error"]["value"] < 0.03


def test_the_season_is_saved_and_format_2_has_none(seasonal, tmp_path):
    frame, july = on_months([30])[0], "2026-07-01"
    seasonal.bundle.save(tmp_path)
    assert Bundle.load(tmp_path).score(frame, july).equals(seasonal.bundle.score(frame, july))

    model, manifest = (json.loads((tmp_path / name).read_text()) for name in ("model.json", "manifest.json"))
    del model["season"]
    (tmp_path / "model.json").write_text(json.dumps(model))
    manifest["sha256"]["model.json"] = sha256((tmp_path / "model.json").read_bytes()).hexdigest()
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": 2}))
    old = Bundle.load(tmp_path)
    assert old.score(frame, july).equals(old.score(frame, "2026-01-01"))
