"""The uplift model as it is saved and scored. It imports neither LightGBM nor scikit-learn."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Floats, Mask
from ..trees.text import read_trees
from ..trees.walks import TreeWalks
from .design import Bins, Term, design_of
from .support import Support

UPLIFT_FILE = "uplift.json"
BLOCK_ROWS = 16_384


class Effects(NamedTuple):
    uplift: Floats  # the fall in churn probability that a contact causes; NaN where it is not known
    backfires: Mask  # held-out rows show that contact drives such customers away


def scale_of(risk: Floats, floor: float) -> Floats:
    """About the standard deviation of the outcome. Where churn is nearly certain either way, little can move it."""
    return np.asarray(np.sqrt(risk * (1 - risk) + floor))


@dataclass(frozen=True)
class Formula:
    """What the learner gives: uplift = a curve in the risk + scale(risk) * (a linear part + trees)."""

    floor: float
    curve: Sequence[float]  # a polynomial, highest power first
    intercept: float
    coefficients: Sequence[float]
    trees: str  # in LightGBM's text format

    def uplift(self, design: Bins, risk: Floats) -> Floats:
        numbers = design.astype(np.float32)
        inner = self.intercept + self._walks.margins(numbers)
        # Not a matrix product: BLAS would round a row by its place in the block.
        for term in np.flatnonzero(self.coefficients).tolist():
            inner += self.coefficients[term] * numbers[:, term]
        return np.asarray(np.polyval(self.curve, risk) + scale_of(risk, self.floor) * inner)

    @cached_property
    def _walks(self) -> TreeWalks:
        return TreeWalks(read_trees(self.trees))


@dataclass(frozen=True, kw_only=True)
class UpliftModel:
    """Uplift is `average + slope * (formula - centre)`: the formula's order, with the spread that was shown."""

    terms: Sequence[Term]  # of the matrix's columns, and then the risk
    formula: Formula
    support: Support
    centre: float
    average: float
    slope: float
    harmed_below: float | None  # in the formula's units
    beats_risk: bool  # held-out rows show that ranking by uplift keeps more customers than ranking by risk
    saved_share: float | None  # the average effect over the control group's churn; None if it may be zero

    @classmethod
    def of(cls, attachments: Mapping[str, str]) -> Self | None:
        if UPLIFT_FILE not in attachments:
            return None
        saved = json.loads(attachments[UPLIFT_FILE])
        saved["terms"] = [Term(*term) for term in saved["terms"]]
        return cls(**saved | {"formula": Formula(**saved["formula"]), "support": Support(**saved["support"])})

    def to_attachments(self) -> dict[str, str]:
        return {UPLIFT_FILE: json.dumps(asdict(self))}

    def predict(self, matrix: Floats, risk: Floats) -> Effects:
        """`matrix` is the encoder's, and `risk` the churn probability if left alone."""
        raw = np.empty(len(matrix))
        for start in range(0, len(matrix), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            columns = [*np.ascontiguousarray(matrix[rows].T), risk[rows]]
            known = self.support.covers(columns, risk[rows])
            raw[rows] = np.where(
                known, self.formula.uplift(design_of(self.terms, columns), risk[rows]), np.nan
            )
        # Churn with a contact is a probability too.
        uplift = np.clip(self.average + self.slope * (raw - self.centre), risk - 1, risk)
        return Effects(uplift, raw <= (-np.inf if self.harmed_below is None else self.harmed_below))
