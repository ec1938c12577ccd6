"""The settings of the trees that the default preset tries. Each suits other data, and makes other errors."""

from dataclasses import replace
from typing import Any

from ..settings import TreeSettings
from ..trees.tables import BITS

MOST_TREES, FOREST_TREES, ANY_DEPTH = 800, 60, -1
FEWEST_IN_A_LEAF = 5  # a saved leaf of one row would show whether that customer churned

UNTUNED = TreeSettings(
    alpha=0.5,
    gamma=0.5,
    n_estimators=100,
    learning_rate=0.08,
    max_depth=BITS,
    num_leaves=8,
    feature_fraction=0.6,
    bagging_fraction=0.8,
    lambda_l2=1.0,
)
SHALLOW = replace(
    UNTUNED,
    n_estimators=MOST_TREES,
    learning_rate=0.06,
    feature_fraction=0.5,
    max_bin=255,
    min_sum_hessian_in_leaf=1e-5,
)
MEDIUM = replace(SHALLOW, num_leaves=32, feature_fraction=0.7, lambda_l2=5.0)
# Large trees spend their time scanning bins, so they get fewer.
DEEP = replace(
    SHALLOW,
    num_leaves=96,
    max_depth=ANY_DEPTH,
    feature_fraction=0.35,
    min_data_in_leaf=FEWEST_IN_A_LEAF,
    lambda_l2=0.1,
    max_bin=63,
)
WHOLE = replace(SHALLOW, num_leaves=32, max_depth=ANY_DEPTH, feature_fraction=1.0, bagging_fraction=1.0)
_RANDOM_SPLITS: dict[str, Any] = {"extra_trees": True, "learning_rate": 0.1, "max_bin": 63}

# A limit on trials takes the first ones.
PORTFOLIO = (
    SHALLOW,
    MEDIUM,
    replace(SHALLOW, num_leaves=24, gamma=1.5, feature_fraction=0.4, min_data_in_leaf=10, lambda_l2=0.1),
    replace(SHALLOW, num_leaves=12, feature_fraction=0.8, min_data_in_leaf=5, **_RANDOM_SPLITS),
    replace(SHALLOW, num_leaves=3, feature_fraction=0.3, learning_rate=0.12),
    replace(WHOLE, gamma=0.0, lambda_l2=0.0, learning_rate=0.05),
    replace(WHOLE, extra_trees=True, learning_rate=0.08),
    replace(
        DEEP, feature_fraction=0.7, bagging_fraction=1.0, min_data_in_leaf=FEWEST_IN_A_LEAF, **_RANDOM_SPLITS
    ),
    replace(
        DEEP,
        forest=True,
        n_estimators=FOREST_TREES,
        learning_rate=1 / FOREST_TREES,
        num_leaves=800,
        feature_fraction=1.0,
        feature_fraction_bynode=0.25,
        bagging_fraction=0.9,
        min_data_in_leaf=FEWEST_IN_A_LEAF,
        lambda_l2=0.0,
    ),
    DEEP,
)
