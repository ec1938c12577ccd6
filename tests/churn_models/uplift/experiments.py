"""Simulated experiments. Column 0 drives the risk, column 1 is a category, and the others are noise."""

import numpy as np

from churn_models.arrays import sigmoid
from churn_models.data.rows import hash_ids
from churn_models.uplift.experiment import Experiment

PERSUADABLE, RESENTFUL = 0, 1  # levels of column 1, which has four


def no_effect(matrix, risk):
    return np.zeros(len(risk))


def share_of_risk(matrix, risk):
    return 0.3 * risk


def by_segment(matrix, risk):
    return np.select([matrix[:, 1] == PERSUADABLE, matrix[:, 1] == RESENTFUL], [0.7 * risk, -0.12], 0)


def customers(rows, random, columns=8):
    matrix = random.normal(size=(rows, columns))
    matrix[:, 1] = random.integers(0, 4, rows)
    return matrix, sigmoid(-1.3 + 0.6 * matrix[:, 0])


def simulate(effect, rows=2000, seed=0, propensity=0.5):
    """The model's risk is the true one with an error."""
    random = np.random.default_rng(seed)
    matrix, risk = customers(rows, random)
    chances = np.broadcast_to(propensity(matrix) if callable(propensity) else propensity, rows)
    treated = random.random(rows) < chances
    return Experiment(
        matrix=matrix,
        level_counts=[0, 6] + [0] * (matrix.shape[1] - 2),
        customers=hash_ids(np.arange(rows)),
        treated=treated,
        propensity=chances,
        churned=random.random(rows) < risk - treated * effect(matrix, risk),
        risk=sigmoid(np.log(risk / (1 - risk)) + 0.2 * matrix[:, -1]),
    )
