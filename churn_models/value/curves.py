"""Fits one curve of spend, by penalised Tweedie deviance: the usual loss for skewed amounts with many zeros."""

import numpy as np
from scipy.optimize import minimize

from ..arrays import Floats
from .inputs import Inputs
from .model import Curve

PENALTY = 50  # in rows: with fewer, a curve stays near the one that it starts from
LARGE_QUANTILE, MOST_TIMES_LARGE = 0.99, 10
MOST_CHANGE = 5  # of a slope or a log weight, so that no step of the search can overflow


def fit_curve(start: Curve, inputs: Inputs, spend: Floats, weights: Floats) -> Curve:
    """Its total equals that of `spend`, or is 0 if refunds outweigh sales. `start` needs positive weights."""
    if not (spend > 0).any():
        return start.times(0)
    inputs, spend = _tamed(start, inputs, spend)
    weights, sales = weights / weights.mean(), np.maximum(spend, 0)
    start = _levelled(start, inputs, sales, weights)
    return _levelled(_search(start, inputs, sales, weights), inputs, spend, weights)


def _tamed(start: Curve, inputs: Inputs, spend: Floats) -> tuple[Inputs, Floats]:
    """So that one giant customer, or one mistyped amount, cannot decide the curve for all.

    The largest customers are scaled down whole, which leaves their spend in step with their rates.
    """
    factor = taming_factors(np.array(start.weights) @ inputs.rates)
    spend = spend * factor
    most = MOST_TIMES_LARGE * _large(np.abs(spend[spend != 0]))
    return Inputs(inputs.rates * factor, inputs.traits), spend.clip(-most, most)


def taming_factors(sizes: Floats) -> Floats:
    """What brings each of the largest down to the size of a large one."""
    large = _large(sizes)
    return np.divide(large, sizes, out=np.ones(len(sizes)), where=sizes > large)


def _large(values: Floats) -> float:
    return float(np.quantile(values, LARGE_QUANTILE, method="lower"))


def _levelled(curve: Curve, inputs: Inputs, spend: Floats, weights: Floats) -> Curve:
    return curve.times(max(float(weights @ spend / (weights @ curve(inputs))), 0))


def _search(start: Curve, inputs: Inputs, sales: Floats, weights: Floats) -> Curve:
    """The unknowns are the changes from `start`: of the log level, of each log weight, and of each slope."""
    unit, count = np.average(sales, weights=weights), len(start.weights)
    sales, traits = sales / unit, inputs.traits
    first_parts = np.array(start.weights)[:, None] * inputs.rates * np.exp(start.slopes @ traits) / unit
    shares = weights / (weights @ np.sqrt(first_parts.sum(axis=0)))
    penalty = np.r_[0, np.full(count + len(traits), PENALTY / len(sales))]

    def loss(changes: Floats) -> tuple[float, Floats]:
        level, log_weights, slopes = np.split(changes, [1, 1 + count])
        parts = first_parts * np.exp(log_weights)[:, None] * np.exp(level + slopes @ traits)
        expected = parts.sum(axis=0)
        root = np.sqrt(expected)  # the Tweedie power is 1.5
        pull = shares * (root - sales / root)
        gradient = np.r_[pull.sum(), parts @ (pull / expected), traits @ pull]
        return 2 * shares @ (root + sales / root) + penalty @ changes**2 / 2, gradient + penalty * changes

    bounds = [(-MOST_CHANGE, MOST_CHANGE)] * len(penalty)
    found = minimize(loss, np.zeros(len(penalty)), jac=True, method="L-BFGS-B", bounds=bounds)
    _, log_weights, slopes = np.split(found.x, [1, 1 + count])
    return Curve((start.weights * np.exp(log_weights)).tolist(), (start.slopes + slopes).tolist())
