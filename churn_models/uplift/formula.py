"""What the learner gives: uplift = a curve in the risk + scale(risk) * (a linear part + trees)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..trees.tables import TreeTables
from .design import Bins


def scale_of(risk: Floats, floor: float) -> Floats:
    """About the standard deviation of the outcome. Where churn is nearly certain either way, little can move it."""
    return np.asarray(np.sqrt(risk * (1 - risk) + floor))


@dataclass(frozen=True)
class Formula:
    floor: float
    curve: Sequence[float]  # a polynomial, highest power first
    intercept: float
    coefficients: Sequence[float]
    trees: str  # in LightGBM's text format

    def uplift(self, design: Bins, risk: Floats) -> Floats:
        numbers = design.astype(np.float32)
        inner = self.intercept + self._tables.margins(numbers)
        for term in np.flatnonzero(
            self.coefficients
        ).tolist():  # BLAS would round a row by its place in the block
            inner += self.coefficients[term] * numbers[:, term]
        return np.asarray(np.polyval(self.curve, risk) + scale_of(risk, self.floor) * inner)

    @cached_property
    def _tables(self) -> TreeTables:
        return TreeTables(self.trees)
