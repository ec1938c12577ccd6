"""LightGBM under the focal loss."""

import re
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import lightgbm as lgb
import numpy as np

from ..arrays import Floats, sorted_known
from ..data.numeric_view import NumericView
from ..data.rounding import rounded_between
from ..data.rows import Rows
from ..settings import TreeSettings
from .focal_loss import FocalLoss

ZERO_SPLIT = 1e-30  # LightGBM sets zero apart with thresholds smaller than this
FEWEST_ROWS_FOR_THREADS = 100_000  # below this, threads spend longer waiting for each other than working


def quieten_thread() -> None:
    """LightGBM keeps its verbosity per thread, and sets it only where it reads parameters."""
    lgb.Dataset(np.eye(2), params={"verbosity": -1, "num_threads": 1}).construct()


@dataclass(frozen=True)
class TreeModel:
    view: NumericView
    booster: lgb.Booster

    def margins(self, matrix: Floats) -> Floats:
        return np.asarray(self.booster.predict(self.view.transform(matrix), raw_score=True, num_threads=1))


class TreeData:
    """Training rows, binned once for any number of fits."""

    def __init__(self, rows: Rows, seed: int, *, threads: int) -> None:
        self.labels, self.weights = rows.labels, rows.weights
        self.view, matrix = NumericView.fit_transform(rows)
        self.parameters = {
            "verbosity": -1,
            "seed": seed,
            "deterministic": True,
            "force_col_wise": True,
            "max_bin": 511,
            "feature_pre_filter": False,
            "num_threads": threads,
        }
        self.dataset = lgb.Dataset(matrix, rows.labels, params=self.parameters).construct()


class Boosting:
    """A fit in progress, grown a few trees at a time."""

    def __init__(self, data: TreeData, settings: TreeSettings) -> None:
        self.data = data
        self.loss = FocalLoss(settings.alpha, settings.gamma)
        # LightGBM starts a custom objective from zero, which costs many trees when churn is rare.
        self.start = self.loss.best_constant(data.labels, data.weights)
        shape = {k: v for k, v in asdict(settings).items() if k not in ("alpha", "gamma", "n_estimators")}
        self.booster = lgb.Booster(
            {**data.parameters, **shape, "objective": "none", "bagging_freq": 1}, data.dataset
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
        return np.asarray(self.booster.predict(matrix, start_iteration=before, raw_score=True, num_threads=1))

    def _objective(self, margins: Floats, _: Any) -> tuple[Floats, Floats]:
        gradient, hessian = self.loss.derivatives(self.data.labels, margins + self.start, convex=True)
        return gradient * self.data.weights, hessian * self.data.weights

    def finish(self, rows: Rows) -> TreeModel:
        """The starting margin goes into the first tree, so the saved text needs nothing beside it."""
        booster = lgb.Booster(model_str=_without_customer_values(self.booster.model_to_string(), rows))
        first = booster.dump_model(num_iteration=1)["tree_info"][0]
        for leaf in range(first["num_leaves"]):
            booster.set_leaf_output(0, leaf, booster.get_leaf_output(0, leaf) + self.start)
        return TreeModel(self.data.view, booster)


def fit_trees(rows: Rows, settings: TreeSettings, seed: int) -> TreeModel:
    threads = 1 if len(rows) < FEWEST_ROWS_FOR_THREADS else 0  # 0 is all
    boosting = Boosting(TreeData(rows, seed, threads=threads), settings)
    boosting.grow(settings.n_estimators)
    return boosting.finish(rows)


def _without_customer_values(text: str, rows: Rows) -> str:
    """LightGBM saves each column's extremes, and splits exactly midway between two customers' values."""
    ordered = cache(lambda column: sorted_known(rows.matrix[:, column]))

    @cache
    def threshold(column: int, word: str) -> str:
        is_secret = not rows.level_counts[column] and abs(float(word)) > ZERO_SPLIT
        return repr(rounded_between(float(word), ordered(column))) if is_secret else word

    lines, columns = [], []
    for line in text.split("\n"):
        name, _, words = line.partition("=")
        if name == "split_feature":
            columns = [int(word) for word in words.split()]
        elif name == "threshold":
            line = "threshold=" + " ".join(map(threshold, columns, words.split()))
        elif name == "feature_infos":
            line = re.sub(r"\[.*?\]", "[-inf:inf]", line)
        if name != "tree_sizes":  # LightGBM counts them again
            lines.append(line)
    return "\n".join(lines)
