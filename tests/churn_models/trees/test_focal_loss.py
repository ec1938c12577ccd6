import lightgbm as lgb
import numpy as np
import pytest

from churn_models.arrays import sigmoid
from churn_models.settings import TreeSettings
from churn_models.trees.boosting import TreeData, fit_trees
from churn_models.trees.focal_loss import FocalLoss
from tests.churn_models.simulated import customers, rows_of

MARGINS = np.tile(np.linspace(-8, 8, 33), 2)
LABELS = np.repeat([0, 1], 33)


@pytest.mark.parametrize(("alpha", "gamma"), [(0.95, 0.1), (0.25, 2.0), (0.5, 0.0), (0.6, 5.0)])
def test_derivatives_match_finite_differences(alpha, gamma):
    loss, step = FocalLoss(alpha, gamma), 1e-4
    below, at, above = (loss.value(LABELS, MARGINS + offset) for offset in (-step, 0, step))
    gradient, hessian = loss.derivatives(LABELS, MARGINS)
    np.testing.assert_allclose(gradient, (above - below) / (2 * step), atol=1e-7)
    np.testing.assert_allclose(hessian, (above - 2 * at + below) / step**2, atol=1e-5)


def test_value_is_the_standard_focal_loss():
    p = sigmoid(MARGINS)
    expected = np.where(LABELS, -0.8 * (1 - p) ** 2 * np.log(p), -0.2 * p**2 * np.log(1 - p))
    np.testing.assert_allclose(FocalLoss(0.8, 2).value(LABELS, MARGINS), expected)


def test_gamma_zero_and_alpha_half_give_half_of_cross_entropy():
    loss, p = FocalLoss(0.5, 0), sigmoid(MARGINS)
    gradient, hessian = loss.derivatives(LABELS, MARGINS, convex=True)
    np.testing.assert_allclose(2 * loss.value(LABELS, MARGINS), -np.log(np.where(LABELS, p, 1 - p)))
    np.testing.assert_allclose(2 * gradient, p - LABELS)
    np.testing.assert_allclose(2 * hessian, p * (1 - p))


def test_the_hessian_given_to_lightgbm_is_positive_where_the_true_one_is_not():
    loss = FocalLoss(0.5, 3)
    assert loss.derivatives(LABELS, MARGINS)[1].min() < 0
    assert loss.derivatives(LABELS, MARGINS, convex=True)[1].min() > 0


def test_extreme_margins_stay_finite():
    assert np.isfinite(FocalLoss(0.9, 0.1).derivatives(LABELS, MARGINS * 500, convex=True)).all()


def test_trees_under_cross_entropy_equal_lightgbms_own_including_the_starting_score():
    rows = rows_of(*customers(1000)[:2])
    shape = {"num_leaves": 4, "feature_fraction": 1.0, "bagging_fraction": 1.0}
    ours = fit_trees(rows, TreeSettings(alpha=0.5, gamma=0, n_estimators=10, **shape), seed=0)
    data = TreeData(rows, seed=0, threads=1)
    theirs = lgb.train(
        {**data.parameters, **shape, "max_bin": 511, "objective": "binary"}, data.dataset(511), 10
    )
    expected = theirs.predict(data.view.transform(rows.matrix), raw_score=True)
    np.testing.assert_allclose(ours.margins(rows.matrix), expected, atol=1e-4)
