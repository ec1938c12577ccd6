"""Cross-validates one setting of the trees, and finds how many trees it supports."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from ..arrays import Floats
from ..calibration import calibrated_loss
from ..data.numeric_view import ColumnPair
from ..data.rows import Rows
from ..settings import TreeSettings
from ..trees.boosting import Boosting, TreeData, start_fit
from ..trees.forest import forest_logits
from .splits import customer_folds, tested

FEWEST_CELLS_FOR_THREADS = 100_000  # smaller fits spend their time in Python, which runs one thread at a time
STRIDE = 1.0  # between checks, as the sum of the trees' learning rates
PATIENCE = 2  # checks without an improvement
LEAST_IMPROVEMENT = 3e-4  # relative; more trees must lower the loss by at least this much


@dataclass(frozen=True)
class Validated:
    settings: TreeSettings  # with the best number of trees
    loss: float
    margins: Floats  # out of fold; NaN where no fold tests the row
    gains: Floats  # per column


class TreeFolds:
    def __init__(self, rows: Rows, pairs: tuple[ColumnPair, ...], seed: int, pool: Executor) -> None:
        self.rows, self.pairs, self.splits = rows, pairs, customer_folds(rows)
        self.seen = tested(self.splits)
        self.map: Callable[..., Iterator[Floats]] = map
        if rows.matrix.size >= FEWEST_CELLS_FOR_THREADS:
            self.map = pool.map
        self.data = [TreeData(rows.take(split.train), seed, threads=1, pairs=pairs) for split in self.splits]
        self.tests = [
            np.ascontiguousarray(data.view.transform(rows.matrix[split.test]))
            for data, split in zip(self.data, self.splits, strict=True)
        ]

    def validate(self, settings: TreeSettings) -> Validated:
        """Grow every fold's model in step, until their pooled loss stops falling or `n_estimators` is reached."""
        fits = [start_fit(data, settings) for data in self.data]
        labels, weights = self.rows.labels[self.seen], self.rows.weights[self.seen]
        margins = np.full(len(self.rows), np.nan)
        for fit, split in zip(fits, self.splits, strict=True):
            margins[split.test] = fit.start
        best_loss, best_trees, best_margins = np.inf, 0, margins
        stride = min(round(STRIDE / settings.learning_rate), settings.n_estimators)
        for trees in range(stride, settings.n_estimators + 1, stride):
            steps = self.map(Boosting.grow_and_predict, fits, repeat(stride), self.tests)
            for split, step in zip(self.splits, steps, strict=True):
                margins[split.test] += step
            logits = forest_logits(margins) if settings.forest else margins.copy()
            loss = calibrated_loss(logits[self.seen], labels, weights)
            if loss < best_loss * (1 - LEAST_IMPROVEMENT):
                best_loss, best_trees, best_margins = loss, trees, logits
            elif trees >= best_trees + PATIENCE * stride:
                break
        gains = np.sum([fit.booster.feature_importance("gain", best_trees) for fit in fits], axis=0)
        gains = self.data[0].view.by_source_column(gains[None])[0]
        return Validated(replace(settings, n_estimators=best_trees), best_loss, best_margins, gains)
