import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from scipy.special import logit
from sklearn import metrics as reference

from churn_models.arrays import sigmoid
from churn_models.metrics import (
    best_f1_threshold,
    calibration_curve,
    gains_curve,
    interval_metrics,
    paired_auc_difference,
    point_metrics,
)


def scored(seed, rows=600):
    random = np.random.default_rng(seed)
    risks = sigmoid(random.normal(-1, 1.5, rows))
    return (random.random(rows) < risks).astype(int), risks, random


def test_metrics_equal_scikit_learns_with_ties_and_weights():
    labels, risks, random = scored(0)
    risks, weights = risks.round(1), random.uniform(0.1, 5, len(labels))
    ours = point_metrics(labels, risks, threshold=0.4, weights=weights)
    for name, function, predictions in (
        ("accuracy", reference.accuracy_score, risks >= 0.4),
        ("precision", reference.precision_score, risks >= 0.4),
        ("recall", reference.recall_score, risks >= 0.4),
        ("f1", reference.f1_score, risks >= 0.4),
        ("g_mean", geometric_mean_score, (risks >= 0.4).astype(int)),
        ("auc", reference.roc_auc_score, risks),
        ("pr_auc", reference.average_precision_score, risks),
        ("brier", reference.brier_score_loss, risks),
    ):
        assert ours[name] == pytest.approx(function(labels, predictions, sample_weight=weights)), name


def test_lift_calibration_and_curves_worked_by_hand():
    labels, risks = [1, 0, 1, 0, 0, 0, 0, 0, 0, 0], [0.95, 0.55, 0.55] + [0.05] * 7
    ours = point_metrics(labels, risks)
    assert ours["top_decile_lift"] == pytest.approx(5)
    assert ours["calibration_error"] == pytest.approx((0.05 + 0.1 + 0.35) / 10)
    np.testing.assert_allclose(gains_curve(labels, risks, points=5)[:3], [[0, 0], [0.2, 0.75], [0.4, 1]])
    np.testing.assert_allclose(calibration_curve(labels, risks), [[0.05, 0, 7], [0.55, 0.5, 2], [0.95, 1, 1]])
    assert best_f1_threshold(labels, risks) == pytest.approx(0.3)


def test_one_class_has_no_auc():
    ours = point_metrics([0, 0], [0.1, 0.2])
    assert np.isnan(ours["auc"])
    assert ours["accuracy"] == 1


def test_interval_width_matches_the_spread_between_samples():
    spread = np.std([point_metrics(*scored(seed)[:2])["auc"] for seed in range(200)])
    auc = interval_metrics(*scored(0)[:2])["auc"]
    assert auc["high"] - auc["low"] == pytest.approx(2 * 1.96 * spread, rel=0.25)


def test_repeating_a_customer_does_not_narrow_an_interval():
    labels, risks, random = scored(0)
    other, ids = random.random(len(labels)), np.arange(len(labels))
    repeated = [np.tile(values, 5) for values in (labels, risks, other)]
    groups = np.tile(ids, 5)
    assert paired_auc_difference(*repeated, groups=groups) == pytest.approx(
        paired_auc_difference(labels, risks, other)
    )
    once = interval_metrics(labels, risks)["auc"]
    assert interval_metrics(*repeated[:2], groups=groups)["auc"] == pytest.approx(once)


def test_paired_interval_covers_no_difference_95_times_in_100():
    covered = []
    for seed in range(400):
        labels, risks, random = scored(seed)
        a, b = (sigmoid(logit(risks) + random.normal(size=len(risks))) for _ in range(2))
        _, low, high = paired_auc_difference(labels, a, b, weights=random.uniform(0.2, 3, len(risks)))
        covered.append(low < 0 < high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_paired_difference_is_a_minus_b():
    labels, risks, _ = scored(0)
    difference, low, _ = paired_auc_difference(labels, risks, np.full(len(risks), 0.3))
    assert difference == pytest.approx(reference.roc_auc_score(labels, risks) - 0.5)
    assert 0 < low < difference
