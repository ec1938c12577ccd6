"""The focal loss (Lin et al., 2017) and its derivatives with respect to the raw margin.

    loss = -a * (1 - p) ** gamma * log(p)

where p is the probability given to the true class, and a is alpha for a churner and 1 - alpha otherwise.
Equation 7 of the FocalLoss LightGBM paper drops the log from its first term; this is the standard form.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from ..arrays import Floats, Integers, log_sigmoid


@dataclass(frozen=True)
class FocalLoss:
    alpha: float
    gamma: float

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1 or self.gamma < 0:
            raise ValueError(f"Need 0 < alpha < 1 and gamma >= 0, not {self.alpha} and {self.gamma}")

    def value(self, labels: Integers, margins: Floats) -> Floats:
        _, log_right, _, _, scale = self._terms(labels, margins)
        return -scale * log_right

    def derivatives(
        self, labels: Integers, margins: Floats, *, convex: bool = False
    ) -> tuple[Floats, Floats]:
        """The gradient and the Hessian.

        The true Hessian is negative for badly wrong rows, which would send a Newton step uphill.
        `convex` floors it at cross-entropy's curvature under the same weights.
        """
        sign, log_right, right, wrong, scale = self._terms(labels, margins)
        gradient = sign * scale * (self.gamma * right * log_right - wrong)
        bend = self.gamma * (log_right * (wrong - self.gamma * right) + 2 * wrong)
        return gradient, scale * right * (wrong + (np.maximum(bend, 0) if convex else bend))

    def best_constant(self, labels: Integers, weights: Floats) -> float:
        totals, classes = np.bincount(labels, weights, 2), np.array([0, 1])
        found = minimize_scalar(
            lambda margin: totals @ self.value(classes, np.full(2, margin)), bounds=(-20, 20)
        )
        return float(found.x)

    def _terms(self, labels: Integers, margins: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        sign = (2 * labels - 1).astype(margins.dtype)
        toward_truth = sign * margins
        log_right = log_sigmoid(toward_truth)
        log_wrong = log_right - toward_truth
        scale = (0.5 + sign * (self.alpha - 0.5)) * np.exp(self.gamma * log_wrong)
        return sign, log_right, np.exp(log_right), np.exp(log_wrong), scale
