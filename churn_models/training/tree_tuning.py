"""Chooses the focal loss and the trees' shape and number, by cross-validated and calibrated log loss."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from ..arrays import Floats
from ..calibration import calibrated_loss
from ..data.rows import Rows
from ..settings import Progress, TreeSettings
from ..trees.boosting import Boosting, TreeData, quieten_thread
from ..trees.tables import BITS
from .splits import customer_folds, sample, tested

SEARCH_ROWS = 20_000
FEWEST_CELLS_FOR_THREADS = (
    1_000_000  # smaller fits spend their time in Python, where only one thread runs at a time
)
# The search uses a high learning rate, to be quick. The best settings are then fitted at a lower one.
SEARCH_RATE, FINAL_RATE = 0.08, 0.025
MOST_TREES, MOST_LEAVES = 1_000, 16_000  # all the leaves together set the nightly cost
PATIENCE = 3  # checks without an improvement
LEAST_IMPROVEMENT = 2e-4  # relative; more trees must lower the loss by at least this much
UNTUNED = TreeSettings(
    alpha=0.5,
    gamma=0.5,
    n_estimators=100,
    learning_rate=SEARCH_RATE,
    max_depth=BITS,
    num_leaves=8,
    feature_fraction=0.6,
    bagging_fraction=0.8,
    lambda_l2=1.0,
)
# The search starts from trees that suit, in turn, most data, noisy data and clean data.
STARTS = (
    UNTUNED,
    replace(UNTUNED, num_leaves=3, feature_fraction=0.3),
    replace(UNTUNED, num_leaves=16, gamma=1.5, lambda_l2=0.1, min_data_in_leaf=10),
    replace(UNTUNED, num_leaves=16, extra_trees=True, feature_fraction=0.9, min_data_in_leaf=5),
)


@dataclass(frozen=True)
class TunedTrees:
    settings: TreeSettings
    loss: float
    margins: Floats  # out of fold; NaN where no fold tests the row
    gains: Floats  # per column


def tune_trees(rows: Rows, trials: int, seed: int, progress: Progress) -> TunedTrees:
    searched = sample(rows, SEARCH_ROWS)
    # One thread for each fold: threads that share one fit mostly wait for each other.
    with ThreadPoolExecutor(os.cpu_count(), initializer=quieten_thread) as pool:
        folds = _Folds(searched, seed, pool)
        best = _search(folds, trials, seed, progress)
        if len(searched) < len(rows):
            # More rows than the search saw can support more trees, and perhaps larger ones.
            folds = _Folds(rows, seed, pool)
            larger = replace(best.settings, num_leaves=32, extra_trees=False)
            best = min(map(folds.evaluate, (best.settings, larger)), key=lambda tuned: tuned.loss)
        slowest_that_fits = SEARCH_RATE * best.settings.n_estimators / _most_trees(best.settings)
        slower = folds.evaluate(replace(best.settings, learning_rate=max(FINAL_RATE, slowest_that_fits)))
    progress("Tuning the trees", trials + 1, trials + 1)
    return min(best, slower, key=lambda tuned: tuned.loss)


def _most_trees(settings: TreeSettings) -> int:
    return min(MOST_TREES, MOST_LEAVES // settings.num_leaves)


def _search(folds: "_Folds", trials: int, seed: int, progress: Progress) -> TunedTrees:
    results = []
    with _quiet_optuna() as optuna:
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=6))
        for start in STARTS:
            study.enqueue_trial(asdict(start))
        for done in range(trials):
            progress("Tuning the trees", done, trials + 1)
            trial = study.ask()
            results.append(folds.evaluate(_suggest(trial)))
            study.tell(trial, results[-1].loss)
    return min(results, key=lambda tuned: tuned.loss)


def _suggest(trial: Any) -> TreeSettings:
    return replace(
        UNTUNED,
        alpha=trial.suggest_float("alpha", 0.35, 0.75),
        gamma=trial.suggest_float("gamma", 0.0, 2.5),
        num_leaves=trial.suggest_int("num_leaves", 3, 24, log=True),
        feature_fraction=trial.suggest_float("feature_fraction", 0.25, 1.0),
        bagging_fraction=trial.suggest_float("bagging_fraction", 0.5, 1.0),
        min_data_in_leaf=trial.suggest_int("min_data_in_leaf", 4, 80, log=True),
        lambda_l2=trial.suggest_float("lambda_l2", 0.02, 10.0, log=True),
        extra_trees=trial.suggest_categorical("extra_trees", [False, True]),
    )


class _Folds:
    def __init__(self, rows: Rows, seed: int, pool: Executor) -> None:
        self.rows, self.splits = rows, customer_folds(rows)
        self.map: Callable[..., Iterator[Floats]] = map
        if rows.matrix.size >= FEWEST_CELLS_FOR_THREADS:
            self.map = pool.map
        self.data = [TreeData(rows.take(split.train), seed, threads=1) for split in self.splits]
        self.tests = [
            data.view.transform(rows.matrix[split.test])
            for data, split in zip(self.data, self.splits, strict=True)
        ]

    def evaluate(self, settings: TreeSettings) -> TunedTrees:
        """Grow every fold's model in step, until their pooled loss stops falling."""
        fits = [Boosting(data, settings) for data in self.data]
        seen, margins = tested(self.splits), np.full(len(self.rows), np.nan)
        for fit, split in zip(fits, self.splits, strict=True):
            margins[split.test] = fit.start
        best_loss, best_trees, best_margins = np.inf, 0, margins
        stride = round(1.2 / settings.learning_rate)
        for trees in range(stride, _most_trees(settings) + 1, stride):
            steps = self.map(Boosting.grow_and_predict, fits, repeat(stride), self.tests)
            for split, step in zip(self.splits, steps, strict=True):
                margins[split.test] += step
            loss = calibrated_loss(margins[seen], self.rows.labels[seen], self.rows.weights[seen])
            if loss < best_loss * (1 - LEAST_IMPROVEMENT):
                best_loss, best_trees, best_margins = loss, trees, margins.copy()
            elif trees >= best_trees + PATIENCE * stride:
                break
        gains = np.sum([fit.booster.feature_importance("gain", best_trees) for fit in fits], axis=0)
        return TunedTrees(replace(settings, n_estimators=best_trees), best_loss, best_margins, gains)


@contextmanager
def _quiet_optuna() -> Iterator[Any]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield optuna
    finally:
        optuna.logging.set_verbosity(verbosity)
