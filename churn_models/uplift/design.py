"""Turns the encoder's matrix into small whole numbers, which suit both a linear model and trees.

A number becomes its quantile bin, so no outlier has much weight. A common level becomes 0 or 1.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, sorted_known
from ..data.rounding import rounded_between

Bins = NDArray[np.uint8]

QUANTILES = np.arange(1, 32) / 32
FEWEST_LEVEL_ROWS, LEAST_LEVEL_SHARE, MOST_LEVELS = 20, 0.002, 200


class Term(NamedTuple):
    """With no edges and no level, it says whether the value is missing."""

    column: int
    edges: Sequence[float] = ()
    level: int | None = None

    def of(self, values: Floats) -> Bins:
        if self.level is not None:
            return np.asarray(values == self.level, np.uint8)
        if not self.edges:
            return np.isnan(values).view(np.uint8)
        bins = np.isnan(values).view(np.uint8) * np.uint8(len(self.edges) // 2)
        for edge in self.edges:  # several times quicker than a binary search
            bins += (values > edge).view(np.uint8)
        return bins


def learn_terms(columns: Sequence[Floats], level_counts: Sequence[int]) -> list[Term]:
    terms, levels = [], []
    for column, (values, level_count) in enumerate(zip(columns, level_counts, strict=True)):
        fewest = max(FEWEST_LEVEL_ROWS, LEAST_LEVEL_SHARE * len(values))
        if level_count:
            counts = np.bincount(values.astype(np.intp))
            common = np.flatnonzero((counts >= fewest) & (counts <= len(values) - fewest))
            if np.count_nonzero(counts) == 2:  # one level says it all
                common = common[:1]
            levels += [(-counts[level], column, int(level)) for level in common]
            continue
        if edges := sorted(set(_edges(sorted_known(values)))):
            terms.append(Term(column, edges))
        if fewest <= np.isnan(values).sum() <= len(values) - fewest:
            terms.append(Term(column))
    return terms + [Term(column, level=level) for _, column, level in sorted(levels)[:MOST_LEVELS]]


def _edges(ordered: Floats) -> Iterator[float]:
    """Between two customers' values. A value that many share gets a bin of its own."""
    points, counts = np.unique(ordered[(QUANTILES * len(ordered)).astype(int)], return_counts=True)
    for point, count in zip(points, counts, strict=True):
        if count > 1 and (first := ordered.searchsorted(point)):
            yield rounded_between(float(ordered[first - 1]), ordered)
        if point < ordered[-1]:
            yield rounded_between(float(point), ordered)


def design_of(terms: Sequence[Term], columns: Sequence[Floats]) -> Bins:
    """(rows, terms), column-major."""
    design = np.zeros((len(terms), len(columns[0])), np.uint8)
    for row, term in zip(design, terms, strict=True):
        row[:] = term.of(np.ascontiguousarray(columns[term.column]))
    return design.T
