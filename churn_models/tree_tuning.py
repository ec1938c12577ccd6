"""Chooses the focal loss and the trees' shape and number, by cross-validated and calibrated log loss."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from .arrays import Floats
from .boosting import Boosting, TreeData
from .calibration import calibrated_loss
from .hyperparameters import TreeSettings
from .options import Progress
from .rows import Rows
from .splits import customer_folds, sample, tested
from .tree_tables import BITS

SEARCH_ROWS = 20_000
MOST_TREES, TREES_PER_CHECK, PATIENCE = 600, 25, 2
UNTUNED = TreeSettings(
    alpha=0.5,
    gamma=0.5,
    n_estimators=150,
    learning_rate=0.05,
    max_depth=BITS,
    num_leaves=8,
    feature_fraction=0.6,
    bagging_fraction=0.8,
    lambda_l2=2.0,
)
# The search starts from trees that suit, in turn, most data, noisy data and clean data.
STARTS = (
    UNTUNED,
    replace(UNTUNED, num_leaves=5, extra_trees=True, learning_rate=0.1, feature_fraction=0.4),
    replace(UNTUNED, num_leaves=16, lambda_l2=0.2),
)


@dataclass(frozen=True)
class TunedTrees:
    settings: TreeSettings
    loss: float
    margins: Floats  # out of fold; NaN where no fold tests the row
    gains: Floats  # per column


def tune_trees(rows: Rows, trials: int, seed: int, progress: Progress) -> TunedTrees:
    searched = sample(rows, SEARCH_ROWS)
    best = _search(_Folds(searched, seed), trials, seed, progress)
    if len(searched) == len(rows):
        return best
    # More rows than the search saw can carry more trees, and perhaps larger ones.
    folds = _Folds(rows, seed)
    larger = replace(best.settings, num_leaves=31, extra_trees=False, learning_rate=0.08)
    return min(map(folds.evaluate, (best.settings, larger)), key=lambda tuned: tuned.loss)


def _search(folds: "_Folds", trials: int, seed: int, progress: Progress) -> TunedTrees:
    results = []
    with _quiet_optuna() as optuna:
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=6))
        for start in STARTS:
            study.enqueue_trial(asdict(start))
        for done in range(trials):
            progress("Tuning the trees", done, trials)
            trial = study.ask()
            results.append(folds.evaluate(_suggest(trial)))
            study.tell(trial, results[-1].loss)
    progress("Tuning the trees", trials, trials)
    return min(results, key=lambda tuned: tuned.loss)


def _suggest(trial: Any) -> TreeSettings:
    return replace(
        UNTUNED,
        alpha=trial.suggest_float("alpha", 0.35, 0.85),
        gamma=trial.suggest_float("gamma", 0.0, 2.0),
        learning_rate=trial.suggest_float("learning_rate", 0.03, 0.15, log=True),
        num_leaves=trial.suggest_int("num_leaves", 3, 24, log=True),
        feature_fraction=trial.suggest_float("feature_fraction", 0.25, 1.0),
        bagging_fraction=trial.suggest_float("bagging_fraction", 0.5, 1.0),
        min_data_in_leaf=trial.suggest_int("min_data_in_leaf", 4, 80, log=True),
        lambda_l2=trial.suggest_float("lambda_l2", 0.05, 20.0, log=True),
        extra_trees=trial.suggest_categorical("extra_trees", [False, True]),
    )


class _Folds:
    def __init__(self, rows: Rows, seed: int) -> None:
        self.rows, self.splits = rows, customer_folds(rows)
        self.data = [TreeData(rows.take(split.train), seed) for split in self.splits]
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
        for trees in range(TREES_PER_CHECK, MOST_TREES + 1, TREES_PER_CHECK):
            for fit, split, matrix in zip(fits, self.splits, self.tests, strict=True):
                margins[split.test] += fit.grow_and_predict(TREES_PER_CHECK, matrix)
            loss = calibrated_loss(margins[seen], self.rows.labels[seen], self.rows.weights[seen])
            if loss < best_loss:
                best_loss, best_trees, best_margins = loss, trees, margins.copy()
            elif trees >= best_trees + PATIENCE * TREES_PER_CHECK:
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
