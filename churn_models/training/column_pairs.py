"""Finds the differences and ratios of two columns that tell something the trees have missed."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ..arrays import Floats, Integers, sigmoid
from ..calibration import Curve
from ..data.numeric_view import ColumnPair
from ..data.rows import Rows

MOST_NUMBERS = 16  # the most useful ones are paired; a date is a number of days
MOST_PAIRS, BINS, MOST_ROWS = 4, 16, 20_000
LEAST_EVIDENCE = 3.5  # in standard deviations; chance seldom gives this much to any of the candidates


def useful_pairs(rows: Rows, margins: Floats, gains: Floats) -> tuple[ColumnPair, ...]:
    """The pairs that best explain the errors of the out-of-fold `margins`, which are NaN where unknown."""
    known = np.flatnonzero(~np.isnan(margins))[:MOST_ROWS]
    rows, margins = rows.take(known), margins[known]
    risks = sigmoid(Curve.fit(margins, rows.labels, rows.weights).logits(margins))
    errors, spreads = rows.weights * (rows.labels - risks), rows.weights**2 * risks * (1 - risks)
    bins = {pair: _bins(pair.values(rows.matrix)) for pair in _candidates(rows, gains)}
    chosen: list[ColumnPair] = []
    while bins and len(chosen) < MOST_PAIRS:
        evidence = {pair: _evidence(own, errors, spreads) for pair, own in bins.items()}
        best = max(evidence, key=evidence.__getitem__)
        if evidence[best] < LEAST_EVIDENCE:
            break
        chosen.append(best)
        own = bins.pop(best)  # the next pair must explain what this one leaves
        errors = errors - spreads * np.bincount(own, errors)[own] / np.bincount(own, spreads)[own]
    return tuple(chosen)


def _candidates(rows: Rows, gains: Floats) -> Iterator[ColumnPair]:
    numbers = [column for column, levels in enumerate(rows.level_counts) if not levels]
    useful = sorted(numbers, key=lambda column: -gains[column])[:MOST_NUMBERS]
    for first, second in combinations(useful, 2):
        yield from (ColumnPair(first, "-", second), ColumnPair(first, "/", second))


def _bins(values: Floats) -> Integers:
    """Equal values share a bin, and so do the missing ones."""
    edges = np.sort(values)[np.arange(1, BINS) * len(values) // BINS]
    return np.where(np.isnan(values), BINS, np.searchsorted(edges, values)).astype(np.int8)


def _evidence(bins: Integers, errors: Floats, spreads: Floats) -> float:
    """A chi-squared test of the errors by bin, as a z-score (Wilson and Hilferty)."""
    totals, variances = np.bincount(bins, errors), np.bincount(bins, spreads)
    freedom = np.count_nonzero(variances)
    chi_squared = np.sum(totals**2 / (variances + 1))  # the 1 keeps a single surprise from counting much
    return float((np.cbrt(chi_squared / freedom) - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom)))
