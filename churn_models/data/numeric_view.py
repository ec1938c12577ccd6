"""Makes every column a number that trees can split and the net can embed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Integers, bounded, sorted_known
from .rounding import rounded_among
from .rows import Rows

MOST_PLAIN_LEVELS = 12
PARTS = 7  # shares no factor with the number of folds, so each fold holds every part
SMOOTHING_ROWS = (5.0, 500.0)


@dataclass(frozen=True, eq=False)
class NumericView:
    """A category becomes its level's smoothed churn rate less the overall one: zero for an unseen level.

    A number that was never missing in training becomes the median when it is; LightGBM would read zero.
    """

    rates: dict[int, list[float]]
    medians: dict[int, float]

    @classmethod
    def fit_transform(cls, rows: Rows) -> tuple[Self, Floats]:
        """The view, and the training matrix, in which no row's label is in the rate of its own rare level."""
        rates, medians, crossed = {}, {}, {}
        part = rows.customers % PARTS
        for column, levels in enumerate(rows.level_counts):
            values = rows.matrix[:, column]
            if not levels:
                if not np.isnan(values).any():
                    known = sorted_known(values)
                    (medians[column],) = rounded_among([np.median(known)], known)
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
        view = cls(rates, medians)
        matrix = view.transform(rows.matrix)
        for column, values in crossed.items():
            matrix[:, column] = values
        return view, matrix

    def transform(self, matrix: Floats) -> Floats:
        """Column-major, which is how both models read it."""
        numeric = bounded(np.asfortranarray(matrix, dtype=np.float64))
        for column, rates in self.rates.items():
            codes: Integers = numeric[:, column].astype(np.intp)
            numeric[:, column] = np.take(rates, codes)
        for column, median in self.medians.items():
            np.copyto(numeric[:, column], median, where=np.isnan(numeric[:, column]))
        return numeric

    def to_dict(self) -> dict[str, Any]:
        return {"rates": list(self.rates.items()), "medians": list(self.medians.items())}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(dict(saved["rates"]), dict(saved["medians"]))


def _prior(seen: Floats, churned: Floats) -> tuple[float, float]:
    """The overall rate, and how many rows it counts for: fewer, the more that levels differ beyond chance."""
    seen, churned = seen[seen > 0], churned[seen > 0]
    prior = float(churned.sum() / seen.sum())
    noise = prior * (1 - prior)
    spread = (np.sum(seen * (churned / seen - prior) ** 2) - (len(seen) - 1) * noise) / seen.sum()
    return prior, float(np.clip(noise / max(spread, 1e-9), *SMOOTHING_ROWS))
