"""The R-learner's problem (Nie and Wager, 2021): kept = (treated - propensity) * uplift + noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Integers
from ..data.rows import FOLDS
from .design import Bins
from .experiment import Experiment
from .model import scale_of

INNER_FOLDS, ENOUGH_HELD_OUT = 4, 60_000
CURVE_PRIOR = 0.3  # how much the effect is expected to vary with the risk, as a share of the average effect


@dataclass(frozen=True)
class Problem:
    """Weighted least squares, for the uplift that the risk does not explain.

    Uplift is curve(risk) + scale(risk) * (level + noise * target), so a row's target has a variance of 1 / weight.
    """

    experiment: Experiment
    design: Bins
    target: Floats
    weights: Floats
    held_out: list[Integers]
    floor: float
    noise: float
    level: float
    curve: list[float]

    @classmethod
    def of(cls, experiment: Experiment, design: Bins) -> Self:
        risk, assigned = experiment.risk, experiment.treated - experiment.propensity
        floor = float(np.mean(risk * (1 - risk)) / 4 + 1e-6)
        scale, weights = scale_of(risk, floor), assigned**2
        target = experiment.kept / (scale * assigned)
        level = float(np.average(target, weights=weights))
        noise = float(np.sqrt(np.mean(weights * (target - level) ** 2))) + 1e-6
        curve = _risk_curve(risk, scale, target - level, weights / noise**2, level)
        target = (target - level - np.polyval(curve, risk) / scale) / noise
        folds = experiment.customers // FOLDS % INNER_FOLDS
        needed = min(INNER_FOLDS, -(-ENOUGH_HELD_OUT * INNER_FOLDS // len(target)))
        held_out: list[Integers] = [np.flatnonzero(folds == fold) for fold in range(needed)]
        return cls(experiment, design, target, weights, held_out, floor, noise, level, curve)

    @property
    def rows(self) -> Integers:
        """Those that held-out predictions are for."""
        return np.concatenate(self.held_out)

    def as_target(self, uplift: Floats) -> Floats:
        """For `rows`. The average is known better than any one model knows it, so it is taken out."""
        risk = self.experiment.risk[self.rows]
        target = (uplift - np.polyval(self.curve, risk)) / scale_of(risk, self.floor) / self.noise
        return np.asarray(target - np.average(target, weights=self.weights[self.rows]))


def _risk_curve(risk: Floats, scale: Floats, target: Floats, precision: Floats, level: float) -> list[float]:
    """A ridge regression on risk and risk * (1 - risk): an offer often saves a share of those who would churn."""
    shapes = np.column_stack([risk, risk * (1 - risk)])
    centre = np.average(shapes, axis=0, weights=precision / scale)
    prior = CURVE_PRIOR * level * scale.mean() / (shapes.std(axis=0) + 1e-6)
    inputs = (shapes - centre) * prior / scale[:, None]
    weighted = inputs.T * precision
    linear, bent = fitted = prior * np.linalg.solve(weighted @ inputs + np.eye(2), weighted @ target)
    return [float(-bent), float(linear + bent), float(-centre @ fitted)]
