"""The value model, on customers whose true spend is known."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from churn_models.value.figures import measure, spend_errors
from churn_models.value.fitting import Spending, fit_value
from churn_models.value.inputs import COLUMNS, repeat_rates
from churn_models.value.model import ValueModel

POSITIONS = {name: position for position, name in enumerate(COLUMNS["events"])}
AMOUNTS = [POSITIONS["spend_decayed_30d"], POSITIONS["spend_decayed_270d"]]
KEPT = 0.4  # by churners, after the horizon
DAYS = {"horizon_days": 60, "window_days": 180}


def customers(count=4000, seed=0):
    """Their rows, and their true value at stake. The window is three horizons."""
    rng = np.random.default_rng(seed)
    size, churned = rng.lognormal(4, 1.2, count), rng.random(count) < 0.3
    columns = {
        "spend_decayed_30d": size * rng.gamma(8, 1 / 8, count),
        "spend_decayed_270d": 6 * size,
        "refunded_share": np.where(rng.random(count) < 0.1, np.nan, 0),
        "active_days": rng.integers(10, 40, count),
        "active_days_decayed_90d": rng.uniform(1, 9, count),
        "recency_days": rng.integers(1, 30, count),
        "tenure_days": rng.integers(400, 700, count),
    }
    later = np.where(churned, KEPT, 1) * 2 * size * rng.gamma(2, 1 / 2, count)
    rows = Spending(
        matrix=np.column_stack([columns[name] for name in POSITIONS]),
        dates=np.datetime64("2026-01-01") + np.arange(count) % 4,
        churned=churned,
        weights=np.ones(count),
        before=3 * size * rng.gamma(2, 1 / 2, count),
        in_horizon=~churned * size * rng.gamma(2, 1 / 2, count),
        after_horizon=np.where(rng.random(count) < 0.3, np.nan, later),
    )
    return rows, (3 - 2 * KEPT) * size


def fit(rows):
    return fit_value("events", POSITIONS, rows, **DAYS)[0]


def in_other_units(matrix, factor):
    scaled = matrix.copy()
    scaled[:, AMOUNTS] *= factor
    return scaled


@pytest.fixture(scope="module")
def model():
    return fit(customers()[0])


def test_it_finds_the_value_at_stake_of_new_customers(model):
    rows, truth = customers(seed=1)
    values = model.predict(rows.matrix)
    assert np.median(np.abs(values / truth - 1)) < 0.1
    assert values.sum() == pytest.approx(truth.sum(), rel=0.08)


def test_it_holds_for_customers_far_larger_than_any_in_training(model):
    rows, truth = customers(seed=1)
    values = model.predict(in_other_units(rows.matrix, 1e4))
    assert values.sum() == pytest.approx(1e4 * truth.sum(), rel=0.1)


@pytest.mark.parametrize("factor", [1e-6, 1e9])
def test_the_currency_changes_only_the_unit(model, factor):
    rows = customers()[0]
    amounts = {name: factor * getattr(rows, name) for name in ("in_horizon", "after_horizon")}
    other = replace(rows, matrix=in_other_units(rows.matrix, factor), **amounts)
    assert fit(other).predict(other.matrix) == pytest.approx(factor * model.predict(rows.matrix), rel=1e-4)


@pytest.mark.parametrize(
    ("column", "amount"), [("matrix", 1e12), ("in_horizon", 1e12), ("in_horizon", -1e12)]
)
def test_one_mistyped_amount_moves_the_others_little(model, column, amount):
    rows = customers()[0]
    getattr(rows, column)[np.flatnonzero(~rows.churned)[0]] = amount
    others = customers(seed=1)[0].matrix
    assert np.median(fit(rows).predict(others) / model.predict(others)) == pytest.approx(1, abs=0.05)


def test_a_weight_counts_as_that_many_rows():
    rows = customers()[0]
    is_heavy = np.arange(len(rows.weights)) % 2 == 0
    rows = replace(rows, in_horizon=rows.in_horizon * is_heavy, after_horizon=rows.after_horizon * is_heavy)
    even, weighted = (fit(replace(rows, weights=1.0 + extra * is_heavy)) for extra in (0, 8))
    assert weighted.predict(rows.matrix).sum() / even.predict(rows.matrix).sum() == pytest.approx(
        1.8, rel=0.05
    )


def test_one_large_order_counts_for_less_than_a_habit_of_them(model):
    ordinary = np.nanmedian(customers()[0].matrix, axis=0, keepdims=True)
    growth = {}
    for days in (1, 20):
        ordinary[:, POSITIONS["active_days"]] = days
        growth[days] = (model.predict(in_other_units(ordinary, 100)) / model.predict(ordinary)).item()
    assert growth[1] < 25 and growth[20] > 80


def test_a_busy_season_in_the_windows_is_not_taken_for_growth():
    rows = customers()[0]

    def expected(factor):
        busy = replace(rows, in_horizon=factor * rows.in_horizon, after_horizon=factor * rows.after_horizon)
        return fit(busy).expected_spend(rows.matrix, rows.churned).sum()

    so_far = DAYS["window_days"] * repeat_rates(POSITIONS, rows.matrix).sum()
    assert expected(1) < 0.9 * so_far
    assert expected(0.5) == pytest.approx(expected(1) / 2, rel=0.01)
    assert expected(3) == pytest.approx(so_far, rel=0.03)


def test_the_value_is_never_negative_or_missing(model):
    rows = customers()[0]
    odd = np.array([[value] * len(POSITIONS) for value in (np.nan, 0, -5, 1e300)])
    assert (np.isfinite(model.predict(odd)) & (model.predict(odd) >= 0)).all()
    refunds = replace(rows, in_horizon=-rows.in_horizon, after_horizon=-rows.after_horizon)
    assert not fit(refunds).predict(rows.matrix).any()
    richer_churners = replace(rows, after_horizon=rows.after_horizon * np.where(rows.churned, 50, 1))
    assert not fit(richer_churners).predict(rows.matrix).any()


def test_simple_rules_stand_in_where_few_windows_have_passed():
    rows, truth = customers()
    rows.after_horizon[10:] = np.nan
    model, rules = fit_value("events", POSITIONS, rows, **DAYS)
    assert rules == ["those who stay spend as in the horizon", "churners do not come back"]
    assert model.predict(rows.matrix).sum() == pytest.approx(truth.sum() * 3 / (3 - 2 * KEPT), rel=0.08)


def test_with_no_columns_everyone_has_the_mean_value():
    rows, truth = customers()
    values = fit_value("events", {}, rows, **DAYS)[0].predict(rows.matrix)
    assert values == pytest.approx(truth.mean(), rel=0.1)


def test_a_saved_model_gives_each_row_the_same_value_in_any_block(model):
    matrix = customers()[0].matrix[:50]
    saved = ValueModel.of(model.attachments())
    assert [saved.predict(row[None])[0] for row in matrix] == model.predict(matrix).tolist()
    assert ValueModel.of({}) is None


def test_scoring_imports_no_training_library():
    code = "import sys, churn_models.value.model; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"lightgbm", "sklearn", "tensorflow", "scipy"} & set(modules.split()) == set()


def test_figures_come_from_models_that_left_the_customer_out():
    rows = customers()[0]
    folds = np.arange(len(rows.weights)) % 5
    measured = rows.is_whole & (folds == 0)
    risk = np.full(measured.sum(), 0.3)
    figures = measure(fit, rows, folds, measured, risk)
    assert figures["model"]["mae"] < figures["past_spend"]["mae"]
    assert figures["churners_keep"] == pytest.approx(2 * KEPT / 3, abs=0.07)
    changed = replace(rows, after_horizon=rows.after_horizon * np.where(measured, 9, 1))
    assert measure(fit, changed, folds, measured, risk)["mean_value"] == figures["mean_value"]


def test_errors_against_a_worked_case():
    spend = np.array([0.0] * 8 + [10, 30])
    errors = spend_errors(np.array([0.0] * 8 + [20, 10]), spend)
    assert (errors["mae"], errors["rmse"] ** 2) == pytest.approx((3, 50))
    assert (errors["top_tenth_share"], errors["total_ratio"]) == (0.25, 0.75)
    assert spend_errors(spend, 0 * spend)["spearman"] is None
