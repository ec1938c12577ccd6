"""Turns each model's margin into a probability, and blends the two.

Every map here is strictly increasing, so calibration never ties customers that a model told apart.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .arrays import Floats, Integers, log_sigmoid, sigmoid

LEAST_SLOPE = 0.01
# How hard slopes are pulled toward their neutral values, in log likelihood. It only matters on small data.
CURVE_PRIOR, BLEND_PRIOR = 1.0, 20.0


@dataclass(frozen=True)
class Curve:
    """Beta calibration (Kull et al., 2017): logit = low * log(p) - high * log(1 - p) + shift."""

    low: float
    high: float
    shift: float

    @classmethod
    def fit(cls, margins: Floats, labels: Integers, weights: Floats) -> Self:
        return cls(*_logistic(_tails(margins), labels, weights, neutral=1.0, prior=CURVE_PRIOR))

    def logits(self, margins: Floats) -> Floats:
        lower, upper = _tails(margins)
        return np.asarray(self.low * lower + self.high * upper + self.shift)


@dataclass(frozen=True)
class Calibration:
    """Both curves, and the blend: a weighted sum of the two calibrated logits."""

    net: Curve
    trees: Curve
    net_slope: float
    tree_slope: float
    shift: float

    @classmethod
    def fit(cls, margins: Floats, labels: Integers, weights: Floats) -> Self:
        """`margins` is (net, trees), for rows that neither was trained on and that were not resampled."""
        net, trees = (Curve.fit(own, labels, weights) for own in margins)
        logits = np.stack([net.logits(margins[0]), trees.logits(margins[1])])
        return cls(net, trees, *_logistic(logits, labels, weights, neutral=0.5, prior=BLEND_PRIOR))

    @property
    def net_share(self) -> float:
        return self.net_slope / (self.net_slope + self.tree_slope)

    def probabilities(self, margins: Floats, shifts: Floats | float = 0.0) -> dict[str, Floats]:
        """`shifts` are added to the log odds."""
        return {name: sigmoid(logits + shifts) for name, logits in self.logits(margins).items()}

    def logits(self, margins: Floats) -> dict[str, Floats]:
        net, trees = self.net.logits(margins[0]), self.trees.logits(margins[1])
        blend = self.net_slope * net + self.tree_slope * trees + self.shift
        return {"blend": blend, "coattention": net, "focal": trees}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(**{**saved, "net": Curve(**saved["net"]), "trees": Curve(**saved["trees"])})


def row_losses(logits: Floats, labels: Integers) -> Floats:
    return -log_sigmoid((2.0 * labels - 1) * logits)


def calibrated_loss(margins: Floats, labels: Integers, weights: Floats) -> float:
    """Log loss once calibrated: smoother than AUC, and as fair to every alpha and gamma."""
    logits = Curve.fit(margins, labels, weights).logits(margins)
    return float(np.average(row_losses(logits, labels), weights=weights))


def logit_slope(margins: Floats, labels: Integers, weights: Floats) -> float:
    """What to multiply margins by, to put them on the scale of log odds."""
    spread = float(margins.std()) if np.ptp(margins) else 1.0
    return _logistic(margins[None] / spread, labels, weights, neutral=1.0, prior=CURVE_PRIOR)[0] / spread


def _tails(margins: Floats) -> Floats:
    lower = log_sigmoid(margins)
    return np.stack([lower, margins - lower])


def _logistic(
    features: Floats, labels: Integers, weights: Floats, *, neutral: float, prior: float
) -> list[float]:
    """A logistic regression with positive slopes: a slope for each feature, and then the intercept."""
    from scipy.optimize import minimize  # here, since scoring imports this module and never fits

    weights = weights / weights.mean()
    centre = features.mean(axis=1)
    centred = features - centre[:, None]

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        logits = parameters[:-1] @ centred + parameters[-1]
        errors, pull = weights * (sigmoid(logits) - labels), parameters[:-1] - neutral
        loss = weights @ row_losses(logits, labels) + prior / 2 * pull @ pull
        return loss / len(labels), np.append(centred @ errors + prior * pull, errors.sum()) / len(labels)

    bounds = [*[(LEAST_SLOPE, None)] * len(features), (None, None)]
    start = [*[neutral] * len(features), neutral * centre.sum()]
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-9).x
    return [*found[:-1].tolist(), float(found[-1] - found[:-1] @ centre)]
