"""What the training rows say about each column: its typical value, and which of its values go with churn."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Integers, bounded, sorted_known
from ..data.columns import Column
from ..data.rounding import rounded, rounded_between
from ..data.rows import Rows
from .groups import Link, measure_links

MOST_ROWS = 100_000
QUANTILES = (0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99)
SAFE, UNCLEAR, RISKY = -1, 0, 1
SAFE_BELOW, RISKY_ABOVE = -1.0, 2.0  # standard errors from the churn rate of all rows


@dataclass(frozen=True)
class Norm:
    """The default is for a model that was saved without norms."""

    typical: float | None = None  # of customers who stay: the median, or the level that most of them have
    is_whole: bool = False
    is_fraction: bool = False  # from 0 to 1
    cuts: list[float] | None = None  # between a number's ranges
    risks: list[int] = field(default_factory=list)  # of each range or level

    @classmethod
    def learn(cls, column: Column, values: Floats, labels: Integers) -> Self:
        if column.kind == "category":
            codes, levels = values.astype(np.intp), len(column.levels)
            stayed = np.bincount(codes[labels == 0], minlength=levels + 2)[:-1]
            commonest = int(stayed.argmax())
            is_most = commonest < levels and 2 * stayed[commonest] > stayed.sum()
            return cls(commonest if is_most else None, risks=_risks(codes, labels, levels + 2).tolist())
        known = ~np.isnan(values)
        values, labels = values[known], labels[known]
        if labels.all():
            return cls()
        ordered = sorted_known(values)
        low, median, high = np.quantile(
            bounded(values[labels == 0]), (0.25, 0.5, 0.75), method="lower"
        ).tolist()
        # Both are rounded, so that the model holds no customer's exact value.
        typical = rounded(median, min(abs(median) / 10, (high - low) / 4))
        quantiles = np.unique(np.quantile(ordered, QUANTILES, method="lower"))
        cuts = [rounded_between(cut, ordered) for cut in quantiles[quantiles < ordered[-1]].tolist()]
        risks = _risks(np.searchsorted(cuts, values), labels, len(cuts) + 1)
        ordinary = np.searchsorted(cuts, median)
        risks[ordinary] = max(risks[ordinary] - 1, SAFE)  # to be like those who stay explains little
        is_fraction = bool(ordered[0] >= 0 and ordered[-1] <= 1)
        return cls(typical, bool((ordered % 1 == 0).all()), is_fraction, cuts, risks.tolist())

    def risk_of(self, values: Floats) -> Integers:
        if not self.risks:
            return np.full(len(values), UNCLEAR)
        ranges = values.astype(np.intp) if self.cuts is None else np.searchsorted(self.cuts, values)
        return np.take(self.risks, ranges)


@dataclass(frozen=True)
class Norms:
    columns: list[Norm] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)

    @classmethod
    def learn(cls, columns: list[Column], rows: Rows) -> Self:
        chosen = slice(None, None, 1 + len(rows) // MOST_ROWS)
        matrix, labels = rows.matrix[chosen], rows.labels[chosen]
        norms = [Norm.learn(column, values, labels) for column, values in zip(columns, matrix.T, strict=True)]
        return cls(norms, measure_links(matrix, rows.level_counts))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(
            [Norm(**norm) for norm in saved.get("columns", ())], list(map(tuple, saved.get("links", ())))
        )


def _risks(ranges: Integers, labels: Integers, count: int) -> Integers:
    rows, churners, rate = (
        np.bincount(ranges, minlength=count),
        np.bincount(ranges, labels, count),
        labels.mean(),
    )
    variance = rows * (1 - rows / len(labels)) * rate * (1 - rate)
    excess = (churners - rows * rate) / np.sqrt(np.maximum(variance, 1e-9))
    return np.select([excess < SAFE_BELOW, excess > RISKY_ABOVE], [SAFE, RISKY], UNCLEAR)
