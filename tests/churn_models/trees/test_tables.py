import lightgbm as lgb
import numpy as np
import pytest

from churn_models.trees.tables import TreeTables
from churn_models.trees.text import read_trees
from churn_models.trees.walks import TreeWalks


def fit(rows=2000, **parameters):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(rows, 12)).round(2)
    target = np.sin(3 * matrix[:, 0]) + matrix[:, 1] * matrix[:, 2] + matrix.sum(axis=1) / 3
    matrix[random.random(rows) < 0.2, 1] = np.nan
    matrix[target > 2, 3] = np.nan
    parameters = {"verbosity": -1, "num_threads": 1, "max_depth": 8, "min_data_in_leaf": 3, **parameters}
    booster = lgb.train(parameters, lgb.Dataset(matrix, target), 15)
    probe = matrix[:300].copy()
    probe[::7, 0], probe[::11, 2], probe[::13, 4] = np.nan, 1e100, 0.0
    return booster, probe


@pytest.mark.parametrize(
    "parameters",
    [
        {"num_leaves": 2},
        {"num_leaves": 10, "bagging_fraction": 0.6, "bagging_freq": 1},
        {"num_leaves": 60},
        {"num_leaves": 20, "extra_trees": True},
        {"min_data_in_leaf": 1500, "feature_pre_filter": False},  # no tree can split
    ],
)
def test_margins_and_shap_values_equal_lightgbms(parameters):
    booster, probe = fit(**parameters)
    trees = list(read_trees(booster.model_to_string()))
    tables, walks = TreeTables(trees), TreeWalks(trees)
    np.testing.assert_allclose(walks.margins(probe), booster.predict(probe, raw_score=True), atol=1e-12)
    expected = booster.predict(probe, pred_contrib=True)[:, :-1]
    np.testing.assert_allclose(tables.contributions(probe), expected, atol=1e-12)


def test_trees_too_deep_for_a_table_are_refused():
    booster, _ = fit(num_leaves=300, max_depth=-1)
    with pytest.raises(ValueError, match="8 levels"):
        TreeTables(read_trees(booster.model_to_string()))


@pytest.mark.parametrize("leaves", [2, 64, 65, 400])
def test_walks_of_any_depth_score_as_lightgbm_does_and_credit_the_whole_margin(leaves):
    booster, probe = fit(num_leaves=leaves, max_depth=-1)
    walks = TreeWalks(read_trees(booster.model_to_string()))
    np.testing.assert_allclose(walks.margins(probe), booster.predict(probe, raw_score=True), atol=1e-12)
    shap = booster.predict(probe, pred_contrib=True)[:, :-1]
    np.testing.assert_allclose(walks.contributions(probe).sum(axis=1), shap.sum(axis=1), atol=1e-5)
    if leaves == 2:  # with one split, the two methods agree
        np.testing.assert_allclose(walks.contributions(probe), shap, atol=1e-5)
