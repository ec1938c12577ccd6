"""Learns uplift as a weighted sum of four small models.

Effects are faint beside the noise in who churns. No one model is best on every experiment, and the rows can
seldom tell which is, so the weights stay near equal unless held-out rows say otherwise.
"""

import numpy as np
from scipy.optimize import nnls

from ..arrays import Floats
from .boosting import boost_churn, boost_effect, imitate
from .design import Bins
from .experiment import Experiment
from .linear import fit_lines
from .model import Formula
from .problem import Problem

WEIGHT_PRIOR = 0.4  # how far a part's weight is expected to be from an equal share
LEAST_WEIGHT = 0.02  # so that customers still have an order when no part is shown to help


def learn(experiment: Experiment, design: Bins, seed: int) -> Formula:
    problem = Problem.of(experiment, design)
    lines, trees = list(fit_lines(problem)), [boost_effect(problem, seed), boost_churn(problem, seed)]
    parts = np.column_stack([*(line.held_out for line in lines), *(one.held_out for one in trees)])
    weights, count = problem.noise * _weights(problem, parts), len(lines)
    line = weights[:count] @ np.array([line.coefficients for line in lines])
    return Formula(
        floor=problem.floor,
        curve=problem.curve,
        intercept=problem.level + float(line[0]),
        coefficients=line[1:].tolist(),
        trees=imitate(problem, parts[:, count:] @ weights[count:], any(one.is_deep for one in trees), seed),
    )


def _weights(problem: Problem, parts: Floats) -> Floats:
    """Non-negative least squares, with one more row for each part's prior."""
    count, roots = parts.shape[1], np.sqrt(problem.weights[problem.rows])
    inputs = np.vstack([parts * roots[:, None], np.eye(count) / WEIGHT_PRIOR])
    target = np.append(problem.target[problem.rows] * roots, np.full(count, 1 / count / WEIGHT_PRIOR))
    return np.asarray(np.maximum(nnls(inputs, target)[0], LEAST_WEIGHT))
