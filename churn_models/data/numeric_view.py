"""Makes every column a number that trees can split and the net can embed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ..arrays import LARGEST_NUMBER, Floats, Integers, bounded, sorted_known
from .rounding import rounded_among
from .rows import Rows

MOST_PLAIN_LEVELS = 12
PARTS = 7  # shares no factor with the number of folds, so each fold holds every part
SMOOTHING_ROWS = (5.0, 500.0)


class ColumnPair(NamedTuple):
    """A column made from two others. Trees would need many splits to come near it."""

    first: int
    operator: Literal["-", "/"]
    second: int

    def values(self, matrix: Floats) -> Floats:
        """Missing where either column is, and where the divisor is zero."""
        first, second = matrix[:, self.first], matrix[:, self.second]
        with np.errstate(all="ignore"):
            return bounded(
                first - second if self.operator == "-" else first / np.where(second, second, np.nan)
            )


@dataclass(frozen=True, eq=False)
class NumericView:
    """A category becomes its level's smoothed churn rate less the overall one: zero for an unseen level.

    A number that was never missing in training becomes the median when it is; LightGBM would read zero.
    Each of `pairs` adds a column after the matrix's own.
    """

    rates: dict[int, list[float]]
    medians: dict[int, float]
    pairs: tuple[ColumnPair, ...] = ()

    @classmethod
    def fit_transform(cls, rows: Rows, pairs: Sequence[ColumnPair] = ()) -> tuple[Self, Floats]:
        """The view, and the training matrix, in which no row's label is in the rate of its own rare level."""
        rates, crossed, medians = {}, {}, dict[int, float]()
        part = rows.customers % PARTS
        for column, levels in enumerate(rows.level_counts):
            values = rows.matrix[:, column]
            if not levels:
                medians |= _median_if_complete(column, values)
                continue
            codes = values.astype(np.int64)
            cells = codes * PARTS + part.astype(np.int64)
            seen, churned = (
                np.bincount(cells, weights, levels * PARTS).reshape(levels, PARTS)
                for weights in (rows.weights, rows.weights * rows.labels)
            )
            prior, strength = _prior(seen.sum(axis=1), churned.sum(axis=1))
            all_seen, all_churned = seen.sum(axis=1) + strength, churned.sum(axis=1) + strength * prior
            # Levels with equal rates must stay apart: they may differ in how they interact.
            rates[column] = (all_churned / all_seen - prior + 1e-9 * np.arange(levels)).tolist()
            if levels - 2 > MOST_PLAIN_LEVELS:
                from_others = (all_churned[:, None] - churned) / (all_seen[:, None] - seen)
                crossed[column] = from_others.ravel()[cells] - prior
        for column, pair in enumerate(pairs, start=len(rows.level_counts)):
            medians |= _median_if_complete(column, pair.values(rows.matrix))
        view = cls(rates, medians, tuple(pairs))
        matrix = view.transform(rows.matrix)
        for column, values in crossed.items():
            matrix[:, column] = values
        return view, matrix

    def transform(self, matrix: Floats) -> Floats:
        """Column-major, which is how both models read it."""
        numeric = np.empty((len(matrix), matrix.shape[1] + len(self.pairs)), order="F")
        np.clip(matrix, -LARGEST_NUMBER, LARGEST_NUMBER, out=numeric[:, : matrix.shape[1]])
        for column, pair in enumerate(self.pairs, start=matrix.shape[1]):
            numeric[:, column] = pair.values(numeric)
        for column, rates in self.rates.items():
            codes: Integers = numeric[:, column].astype(np.intp)
            numeric[:, column] = np.take(rates, codes)
        for column, median in self.medians.items():
            np.copyto(numeric[:, column], median, where=np.isnan(numeric[:, column]))
        return numeric

    def by_source_column(self, contributions: Floats) -> Floats:
        """Gives half of each pair's contribution to each of its two columns."""
        width = contributions.shape[1] - len(self.pairs)
        for column, pair in enumerate(self.pairs, start=width):
            contributions[:, [pair.first, pair.second]] += contributions[:, [column]] / 2
        return contributions[:, :width]

    def to_dict(self) -> dict[str, Any]:
        return {"rates": list(self.rates.items()), "medians": list(self.medians.items()), "pairs": self.pairs}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        pairs = tuple(ColumnPair(*pair) for pair in saved.get("pairs", ()))
        return cls(dict(saved["rates"]), dict(saved["medians"]), pairs)


def _median_if_complete(column: int, values: Floats) -> dict[int, float]:
    if np.isnan(values).any():
        return {}
    known = sorted_known(values)
    return {column: rounded_among([np.median(known)], known)[0]}


def _prior(seen: Floats, churned: Floats) -> tuple[float, float]:
    """The overall rate, and how many rows it counts for: fewer, the more that levels differ beyond chance."""
    seen, churned = seen[seen > 0], churned[seen > 0]
    prior = float(churned.sum() / seen.sum())
    noise = prior * (1 - prior)
    spread = (np.sum(seen * (churned / seen - prior) ** 2) - (len(seen) - 1) * noise) / seen.sum()
    return prior, float(np.clip(noise / max(spread, 1e-9), *SMOOTHING_ROWS))
