"""The settings of the trees that the default preset tries. Each suits other data, and makes other errors."""

from dataclasses import replace
from typing import Any

from ..settings import FEWEST_IN_A_LEAF, TreeSettings
from ..trees.tables import BITS

MOST_TREES, FOREST_TREES, ANY_DEPTH = 800, 80, -1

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
# Smoothing pulls a node toward its parent, the more the fewer its rows. It suits small leaves better than L2.
MEDIUM = replace(
    SHALLOW,
    gamma=0.0,
    num_leaves=32,
    feature_fraction=0.8,
    feature_fraction_bynode=0.6,
    bagging_fraction=0.9,
    min_data_in_leaf=FEWEST_IN_A_LEAF,
    lambda_l2=0.0,
    path_smooth=50.0,
)
# Large trees spend their time scanning bins, so they get fewer.
DEEP = replace(
    MEDIUM,
    learning_rate=0.08,
    num_leaves=96,
    max_depth=ANY_DEPTH,
    feature_fraction=0.6,
    feature_fraction_bynode=0.7,
    bagging_fraction=1.0,
    path_smooth=20.0,
    max_bin=63,
)
# Its trees differ by their columns alone, which lets it tell customers who are alike in any of them.
FOREST = replace(
    DEEP,
    forest=True,
    n_estimators=FOREST_TREES,
    learning_rate=1 / FOREST_TREES,
    num_leaves=800,
    feature_fraction=0.45,
    feature_fraction_bynode=0.5,
    path_smooth=0.0,
)
WHOLE = replace(SHALLOW, num_leaves=32, max_depth=ANY_DEPTH, feature_fraction=1.0, bagging_fraction=1.0)
_RANDOM_SPLITS: dict[str, Any] = {"extra_trees": True, "feature_fraction_bynode": 1.0, "max_bin": 63}

# A limit on trials takes the first ones.
PORTFOLIO = (
    SHALLOW,
    MEDIUM,
    replace(SHALLOW, num_leaves=24, gamma=1.5, feature_fraction=0.4, min_data_in_leaf=10, lambda_l2=0.1),
    replace(
        SHALLOW, num_leaves=12, feature_fraction=0.8, min_data_in_leaf=5, learning_rate=0.1, **_RANDOM_SPLITS
    ),
    replace(SHALLOW, num_leaves=3, feature_fraction=0.3, learning_rate=0.12),
    replace(WHOLE, gamma=0.0, lambda_l2=0.0, learning_rate=0.05),
    replace(WHOLE, extra_trees=True, learning_rate=0.08),
    replace(
        DEEP, num_leaves=128, feature_fraction=0.9, path_smooth=5.0, learning_rate=0.15, **_RANDOM_SPLITS
    ),
    FOREST,
    DEEP,
)
