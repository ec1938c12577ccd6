"""The value model as it is saved and scored. It needs only NumPy."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from ..arrays import Floats
from .inputs import Inputs, Kind, read_inputs

VALUE_FILE = "value.json"
MOST_DEVIATIONS = 5  # a trait further from its mean in training counts as this far


@dataclass(frozen=True)
class Curve:
    """Expected spend: a weighted sum of the rates, times exp(a weighted sum of the standardised traits).

    It grows in step with the customer's own spend, so it holds for one who is larger than any in training.
    """

    weights: list[float]
    slopes: list[float]

    def __call__(self, inputs: Inputs) -> Floats:
        # Not a matrix product, whose rounding would depend on the other rows of the block.
        size = sum(weight * rate for weight, rate in zip(self.weights, inputs.rates, strict=True))
        shift = sum(slope * trait for slope, trait in zip(self.slopes, inputs.traits, strict=True))
        return np.asarray(size * np.exp(shift))

    def times(self, factor: float) -> "Curve":
        return Curve([factor * weight for weight in self.weights], self.slopes)


@dataclass(frozen=True)
class Reader:
    """From the encoder's matrix to the inputs of the curves."""

    kind: Kind
    positions: dict[str, int]
    means: list[float]
    deviations: list[float]
    large_rate: float = 0  # higher rates count in full only after several days of purchases

    def __call__(self, matrix: Floats) -> Inputs:
        rates, traits = read_inputs(self.kind, self.positions, matrix, self.large_rate)
        standard = (traits - np.array(self.means)[:, None]) / np.array(self.deviations)[:, None]
        return Inputs(rates, standard.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS))


@dataclass(frozen=True)
class ValueModel:
    """Each outcome has two curves: for the spend within the horizon, and for that in the rest of the window."""

    reader: Reader
    staying: list[Curve]
    churning: list[Curve]

    @classmethod
    def of(cls, attachments: Mapping[str, str]) -> Self | None:
        if VALUE_FILE not in attachments:
            return None
        saved = json.loads(attachments[VALUE_FILE])
        curves = ([Curve(**curve) for curve in saved[outcome]] for outcome in ("staying", "churning"))
        return cls(Reader(**saved["reader"]), *curves)

    def attachments(self) -> dict[str, str]:
        return {VALUE_FILE: json.dumps(asdict(self), indent=1)}

    def times(self, factor: float) -> Self:
        curves = ([curve.times(factor) for curve in outcome] for outcome in (self.staying, self.churning))
        return type(self)(self.reader, *curves)

    def spend(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Over the window, if the customer stays and if they churn."""
        inputs = self.reader(matrix)
        staying, churning = (early(inputs) + late(inputs) for early, late in (self.staying, self.churning))
        return staying, churning

    def predict(self, matrix: Floats) -> Floats:
        """The value at stake, in the amount's own units."""
        staying, churning = self.spend(matrix)
        return np.maximum(staying - churning, 0)

    def expected_spend(self, matrix: Floats, churn_probability: Floats) -> Floats:
        staying, churning = self.spend(matrix)
        return (1 - churn_probability) * staying + churn_probability * churning
