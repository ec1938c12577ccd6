"""LightGBM under the focal loss."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Any

import lightgbm as lgb
import numpy as np

from ..arrays import Floats, sorted_known
from ..data.numeric_view import ColumnPair, NumericView
from ..data.rounding import rounded_between
from ..data.rows import Rows
from ..settings import FEWEST_IN_A_LEAF, TreeSettings
from .focal_loss import FocalLoss
from .forest import forest_logits
from .pruning import pruned
from .text import split_text

ZERO_SPLIT = 1e-30  # LightGBM sets zero apart with thresholds smaller than this
UNUSED_FIELDS = ("split_gain", "leaf_weight", "internal_weight", "internal_value")  # over half of the text
NOT_FOR_LIGHTGBM = ("alpha", "gamma", "n_estimators", "forest")
CACHED_ROWS = 16_384  # few enough to stay in the processor's cache
FEWEST_ROWS_FOR_THREADS = 100_000  # below this, threads spend longer waiting for each other than working


def quieten_thread() -> None:
    """LightGBM keeps its verbosity per thread, and sets it only where it reads parameters."""
    lgb.Dataset(np.eye(2), params={"verbosity": -1, "num_threads": 1}).construct()


@dataclass(frozen=True)
class TreeModel:
    view: NumericView
    text: str  # the boosted trees, in LightGBM's format
    forest_text: str = ""
    forest_weight: float = 0.0

    @cached_property
    def booster(self) -> lgb.Booster:
        return lgb.Booster(model_str=self.text)

    def margins(self, matrix: Floats) -> Floats:
        numeric = self.view.transform(matrix)
        margins = _raw_scores(self.booster, numeric)
        if self.forest_text:
            shares = _raw_scores(lgb.Booster(model_str=self.forest_text), numeric)
            margins += self.forest_weight * forest_logits(shares)
        return margins


def _raw_scores(booster: lgb.Booster, numeric: Floats, first_tree: int = 0) -> Floats:
    return np.asarray(booster.predict(numeric, start_iteration=first_tree, raw_score=True, num_threads=1))


class TreeData:
    """Training rows, binned once for any number of fits."""

    def __init__(self, rows: Rows, seed: int, *, threads: int, pairs: Sequence[ColumnPair] = ()) -> None:
        # Single precision is all that LightGBM keeps of a gradient, and is much quicker to compute in.
        self.labels, self.weights = rows.labels.astype(np.int8), rows.weights.astype(np.float32)
        self.view, self.matrix = NumericView.fit_transform(rows, pairs)
        self.parameters = {
            "verbosity": -1,
            "seed": seed,
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "num_threads": threads,
        }
        self._datasets: dict[int, lgb.Dataset] = {}

    def dataset(self, max_bin: int) -> lgb.Dataset:
        if max_bin not in self._datasets:
            parameters = {**self.parameters, "max_bin": max_bin}
            self._datasets[max_bin] = lgb.Dataset(self.matrix, self.labels, params=parameters).construct()
        return self._datasets[max_bin]


class Boosting:
    """A fit in progress, grown a few trees at a time."""

    def __init__(self, data: TreeData, settings: TreeSettings) -> None:
        self.data = data
        self.loss = FocalLoss(settings.alpha, settings.gamma)
        # LightGBM starts a custom objective from zero, which costs many trees when churn is rare.
        self.start = self.loss.best_constant(data.labels, data.weights)
        shape = {k: v for k, v in asdict(settings).items() if k not in NOT_FOR_LIGHTGBM}
        self.booster = lgb.Booster(
            {**data.parameters, **shape, "objective": "none", "bagging_freq": 1},
            data.dataset(settings.max_bin),
        )

    def grow(self, trees: int) -> None:
        for _ in range(trees):
            self.booster.update(fobj=self._objective)

    def grow_and_predict(self, trees: int, matrix: Floats) -> Floats:
        """What the new trees add to each row's margin."""
        before = self.booster.current_iteration()
        self.grow(trees)
        if self.booster.current_iteration() == before:  # no split was worth making
            return np.zeros(len(matrix))
        return _raw_scores(self.booster, matrix, before)

    def _objective(self, margins: Floats, _: Any) -> tuple[Floats, Floats]:
        derivatives = np.empty((2, len(margins)), np.float32)
        for first in range(0, len(margins), CACHED_ROWS):
            rows = slice(first, first + CACHED_ROWS)
            learned = margins[rows].astype(np.float32) + self.start
            derivatives[:, rows] = self.loss.derivatives(self.data.labels[rows], learned, convex=True)
        derivatives *= self.data.weights
        return derivatives[0], derivatives[1]


class Forest(Boosting):
    """LightGBM's own forests refuse a custom loss. Here every tree learns the labels, and not the errors so far.

    Each row is weighted by the focal loss's curvature at the starting margin.
    """

    def __init__(self, data: TreeData, settings: TreeSettings) -> None:
        super().__init__(data, settings)
        _, self.curvature = super()._objective(np.zeros(len(data.labels)), None)
        self.start = 0.0

    def _objective(self, margins: Floats, _: Any) -> tuple[Floats, Floats]:
        return -self.curvature * self.data.labels, self.curvature


def start_fit(data: TreeData, settings: TreeSettings) -> Boosting:
    return (Forest if settings.forest else Boosting)(data, settings)


def fit_trees(rows: Rows, settings: TreeSettings, seed: int) -> TreeModel:
    """The trees just as LightGBM grows them."""
    return fit_ensemble(rows, {settings: 1.0}, seed, fewest_in_a_leaf=1)


def fit_ensemble(
    rows: Rows,
    weights: Mapping[TreeSettings, float],
    seed: int,
    pairs: Sequence[ColumnPair] = (),
    fewest_in_a_leaf: int = FEWEST_IN_A_LEAF,
) -> TreeModel:
    """The weighted sum of one fit for each of the settings: some boosted, and at most one forest."""
    threads = 1 if len(rows) < FEWEST_ROWS_FOR_THREADS else 0  # 0 is all
    data = TreeData(rows, seed, threads=threads, pairs=pairs)
    rounder = _threshold_rounder(rows, pairs)
    boosted, start, forest_text, forest_weight = [], 0.0, "", 0.0
    for settings, weight in weights.items():
        fit = start_fit(data, settings)
        fit.grow(settings.n_estimators)
        header, trees = split_text(fit.booster.model_to_string())
        trees = [pruned(tree, fewest_in_a_leaf) for tree in trees]
        if settings.forest:
            forest_text, forest_weight = (
                _joined(header, [(tree, 1.0) for tree in trees], 0.0, rounder),
                weight,
            )
        else:
            boosted += [(tree, weight) for tree in trees]
            start += weight * fit.start
    return TreeModel(data.view, _joined(header, boosted, start, rounder), forest_text, forest_weight)


def _joined(
    header: str, trees: list[tuple[dict[str, str], float]], start: float, rounder: Callable[[str, str], str]
) -> str:
    """The starting margin goes into the first tree, so the saved text needs nothing beside it."""
    header = re.sub(r"tree_sizes=.*\n", "", header)  # LightGBM counts them again
    blocks = [re.sub(r"\[.*?\]", "[-inf:inf]", header)]  # each column's extremes are customers' values
    for number, (tree, weight) in enumerate(trees):
        values = (float(word) * weight + (0 if number else start) for word in tree["leaf_value"].split())
        fields = {name: words for name, words in tree.items() if name not in UNUSED_FIELDS} | {
            "leaf_value": " ".join(f"{value:.7g}" for value in values),
            "threshold": " ".join(map(rounder, tree["split_feature"].split(), tree["threshold"].split())),
        }
        blocks.append(f"Tree={number}\n" + "".join(f"{name}={words}\n" for name, words in fields.items()))
    return "\n".join([*blocks, "end of trees\n"])


def _threshold_rounder(rows: Rows, pairs: Sequence[ColumnPair]) -> Callable[[str, str], str]:
    """LightGBM splits exactly midway between two customers' values."""
    width = len(rows.level_counts)

    @cache
    def ordered(column: int) -> Floats:
        return sorted_known(
            rows.matrix[:, column] if column < width else pairs[column - width].values(rows.matrix)
        )

    @cache
    def rounder(column: str, word: str) -> str:
        is_rate = int(column) < width and rows.level_counts[int(column)]
        if is_rate or abs(float(word)) <= ZERO_SPLIT:
            return word
        return repr(rounded_between(float(word), ordered(int(column))))

    return rounder
