"""Cross-validates the portfolio, and chooses the ensemble of trees and its column pairs."""

import os
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..data.numeric_view import ColumnPair
from ..data.rows import Rows
from ..settings import Progress, TreeSettings
from ..trees.boosting import quieten_thread
from .column_pairs import useful_pairs
from .ensemble import choose_weights
from .portfolio import MEDIUM, PORTFOLIO, SHALLOW
from .splits import sample
from .tree_validation import TreeFolds, Validated

STAGE = "Tuning the trees"
SEARCH_ROWS = 50_000
FASTEST_RATE = 0.2
MORE_TREES = 1.2  # the saved models learn from more rows than the validated ones did
FEWEST_TREES, MOST_SLOWING = 250, 2.5
# Past this, a model has little noise to average out, by rows left out of a tree or by a slow rate.
MANY_ROWS = 200_000
MOST_MEMBER_ROWS = 1_200_000  # members times rows, which bounds the time of a fit


@dataclass(frozen=True)
class TunedTrees:
    weights: dict[TreeSettings, float]
    pairs: tuple[ColumnPair, ...]
    margins: Floats  # out of fold; NaN where no fold tests the row
    gains: Floats  # per column


def tune_trees(rows: Rows, trials: int | None, seed: int, progress: Progress) -> TunedTrees:
    searched, portfolio = sample(rows, SEARCH_ROWS), PORTFOLIO[:trials]
    steps = len(portfolio) + 1
    # One thread for each fold: threads that share one fit mostly wait for each other.
    with ThreadPoolExecutor(os.cpu_count(), initializer=quieten_thread) as pool:
        progress(STAGE, 0, steps)
        folds, shallow = _with_useful_pairs(searched, seed, pool)
        tried = {SHALLOW: shallow}
        for settings in portfolio[1:]:
            progress(STAGE, len(tried), steps)
            tried[settings] = folds.validate(settings)
        if len(searched) < len(rows):
            # More rows than the search saw can support more trees, and perhaps larger ones.
            progress(STAGE, len(tried), steps)
            chosen = _ensemble(folds, list(tried.values()), len(rows)).weights
            again = [
                own for own, result in tried.items() if own == MEDIUM or _to_save(result, len(rows)) in chosen
            ]
            folds = TreeFolds(rows, folds.pairs, seed, pool)
            tried = {own: folds.validate(_faster(own, len(rows), len(searched))) for own in again}
    progress(STAGE, steps, steps)
    return _ensemble(folds, list(tried.values()), len(rows))


def _with_useful_pairs(rows: Rows, seed: int, pool: Executor) -> tuple[TreeFolds, Validated]:
    """The folds, with column pairs if those lower the loss of shallow trees; and those trees."""
    folds = TreeFolds(rows, (), seed, pool)
    plain = folds.validate(SHALLOW)
    if pairs := useful_pairs(rows, plain.margins, plain.gains):
        paired_folds = TreeFolds(rows, pairs, seed, pool)
        if (paired := paired_folds.validate(SHALLOW)).loss < plain.loss:
            return paired_folds, paired
    return folds, plain


def _ensemble(folds: TreeFolds, results: list[Validated], rows: int) -> TunedTrees:
    margins = {_to_save(result, rows): result.margins for result in results}
    weights = choose_weights(margins, folds.rows, max(MOST_MEMBER_ROWS // rows, 1))
    blend = np.sum([weight * margins[member] for member, weight in weights.items()], axis=0)
    return TunedTrees(weights, folds.pairs, blend, min(results, key=lambda result: result.loss).gains)


def _to_save(result: Validated, rows: int) -> TreeSettings:
    """A few trees are noisy, so the same learning is spread over more of them."""
    settings = result.settings
    slowing = float(np.clip(FEWEST_TREES / settings.n_estimators, 1, MOST_SLOWING if rows < MANY_ROWS else 1))
    trees = round(settings.n_estimators * slowing * (1 if settings.forest else MORE_TREES))
    return replace(settings, n_estimators=trees, learning_rate=settings.learning_rate / slowing)


def _faster(settings: TreeSettings, rows: int, searched: int) -> TreeSettings:
    """Trees of many rows have little noise to average out, so each can take a longer step."""
    if settings.forest:
        return settings
    rate = min(settings.learning_rate * (rows / searched) ** 0.45, FASTEST_RATE)
    trees = round(settings.n_estimators * settings.learning_rate / rate)
    bagging = settings.bagging_fraction if rows < MANY_ROWS else 1.0
    return replace(settings, n_estimators=trees, learning_rate=rate, bagging_fraction=bagging)
