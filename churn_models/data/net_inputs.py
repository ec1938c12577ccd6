"""The two ways a row becomes the net's (positions, channels) input. NumPy only: scoring uses both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Integers, bounded, sorted_known
from .rounding import rounded, rounded_among

SEGMENTS = 16
MOST_ONE_HOT_LEVELS = 24
LARGEST_Z_SCORE = 10.0


@dataclass(frozen=True)
class OneHotInputs:
    """The paper's input: z-scores for numbers, and an indicator per level of a category.

    A two-level category needs one indicator. Only the commonest levels get one, since each is a step
    of the LSTM. A missing number becomes the mean, with an indicator if training saw any.
    """

    numbers: dict[int, tuple[float, float]]  # column: (mean, standard deviation)
    positions: list[tuple[int, float | None]]  # (column, level); -1 marks a missing number's indicator

    @classmethod
    def fit(cls, matrix: Floats, level_counts: Sequence[int]) -> Self:
        numbers: dict[int, tuple[float, float]] = {}
        positions: list[tuple[int, float | None]] = []
        for column, values in enumerate(matrix.T):
            if level_counts[column]:
                levels, counts = np.unique(values, return_counts=True)
                commonest = levels[np.argsort(-counts, kind="stable")[:MOST_ONE_HOT_LEVELS]]
                kept = commonest[1:] if len(commonest) == 2 else np.sort(commonest)
                positions += [(column, float(level)) for level in kept]
                continue
            known = sorted_known(values)
            deviation = float(known.std()) if known[0] < known[-1] else 0.0
            mean, deviation = (rounded(value, deviation / 10) for value in (float(known.mean()), deviation))
            numbers[column] = (mean, deviation or 1.0)
            positions += [(column, None)] + [(column, -1.0)] * bool(np.isnan(values).any())
        return cls(numbers, positions)

    def flat(self, matrix: Floats) -> Floats:
        flat = np.empty((len(matrix), len(self.positions)), np.float32)
        for position, (column, level) in enumerate(self.positions):
            values = matrix[:, column]
            if level is None:
                mean, deviation = self.numbers[column]
                z_scores = np.nan_to_num((bounded(values) - mean) / deviation)
                flat[:, position] = np.clip(z_scores, -LARGEST_Z_SCORE, LARGEST_Z_SCORE)
            else:
                flat[:, position] = np.isnan(values) if column in self.numbers else values == level
        return flat

    def transform(self, matrix: Floats) -> Floats:
        return self.flat(matrix)[:, :, None]

    def to_dict(self) -> dict[str, Any]:
        return {"layout": "one_hot", "numbers": list(self.numbers.items()), "positions": self.positions}


@dataclass(frozen=True)
class EmbeddedInputs:
    """One position per column: where the value falls among the column's knots, and whether it is missing.

    It takes a matrix whose categories are already numbers (see `NumericView`). The knots are quantiles,
    or every distinct value when there are few, so scale and outliers do not matter.
    """

    columns: list[int]
    knots: list[list[float]]
    medians: list[float]

    @classmethod
    def fit(cls, matrix: Floats, level_counts: Sequence[int], columns: Sequence[int] | Integers) -> Self:
        knots, medians = [], []
        for column in columns:
            known = sorted_known(matrix[:, column])
            points = np.unique(known)
            if len(points) > SEGMENTS + 1:
                points = np.unique(np.quantile(known, np.linspace(0, 1, SEGMENTS + 1), method="nearest"))
            saved = [float(np.median(known)), *points.tolist()]
            median, *own = saved if level_counts[column] else rounded_among(saved, known)
            knots.append(sorted(set(own)))
            medians.append(median)
        return cls([int(column) for column in columns], knots, medians)

    def transform(self, matrix: Floats) -> Floats:
        inputs = np.empty((len(self.columns), 2, len(matrix)), np.float32)
        for position, (column, knots) in enumerate(zip(self.columns, self.knots, strict=True)):
            missing = np.isnan(matrix[:, column])
            values = np.where(missing, self.medians[position], matrix[:, column])
            inputs[position, 0] = np.interp(values, knots, np.linspace(0, SEGMENTS, len(knots)))
            inputs[position, 1] = missing
        return np.ascontiguousarray(inputs.transpose(2, 0, 1))

    def to_dict(self) -> dict[str, Any]:
        return {"layout": "embedded", "columns": self.columns, "knots": self.knots, "medians": self.medians}


NetInputs = OneHotInputs | EmbeddedInputs


def inputs_from_dict(saved: dict[str, Any]) -> NetInputs:
    if saved["layout"] == "one_hot":
        return OneHotInputs(dict(saved["numbers"]), saved["positions"])
    return EmbeddedInputs(saved["columns"], saved["knots"], saved["medians"])


def net_input(inputs: NetInputs, encoded: Floats, numeric: Floats) -> Floats:
    """One-hot inputs read the encoder's codes; embedded ones read the same rows' numeric view."""
    return inputs.transform(encoded if isinstance(inputs, OneHotInputs) else numeric)
