"""An R-learner (Nie and Wager, 2021): an elastic net and shallow boosted trees, averaged.

It fits kept = (treated - propensity) * uplift. Effects are faint beside that noise, so every choice is
made by cross-validation, and is an average over the settings that the rows cannot tell apart.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import lightgbm as lgb
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from ..arrays import Floats, Integers
from ..data.rows import FOLDS
from .design import Bins
from .experiment import Experiment
from .formula import Formula, scale_of

INNER_FOLDS, ENOUGH_HELD_OUT = 4, 50_000
BLOCK_ROWS = 20_000
PENALTIES = np.geomspace(1, 0.01, 16)  # as shares of the least penalty that leaves every term out
L1_RATIO = 0.5
CURVE_PRIOR = 0.3  # how much the effect is expected to vary with the risk, as a share of the average effect
WEIGHT_PRIOR = 0.3  # how far each part's weight is expected to be from a half
FEWEST_TREES, MOST_TREES, PATIENCE = 20, 250, 40
TREES: dict[str, Any] = {
    "objective": "l2",
    "boost_from_average": False,
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "num_threads": 1,
    "bagging_freq": 1,
    "bagging_fraction": 0.5,
    "feature_fraction": 0.5,
    "min_sum_hessian_in_leaf": 10,
    "lambda_l2": 30,
}
# The second is tried only if the first was still improving at its last tree.
SHAPES: tuple[dict[str, Any], ...] = (
    {"max_depth": 3, "num_leaves": 6, "learning_rate": 0.03, "extra_trees": True},
    {"max_depth": 6, "num_leaves": 20, "learning_rate": 0.06, "extra_trees": True},
)


@dataclass(frozen=True)
class _Problem:
    """Weighted least squares. The target is scaled so that a row's noise has a variance of 1 / weight."""

    design: Bins
    target: Floats
    weights: Floats
    held_out: list[Integers]


def learn(experiment: Experiment, design: Bins, seed: int) -> Formula:
    risk, assigned = experiment.risk, experiment.treated - experiment.propensity
    floor = float(np.mean(risk * (1 - risk)) / 4 + 1e-6)
    scale, weights = scale_of(risk, floor), assigned**2
    target = experiment.kept / (scale * assigned)
    average = float(np.average(target, weights=weights))
    noise = float(np.sqrt(np.mean(weights * (target - average) ** 2)))
    curve = _risk_curve(risk, scale, target - average, weights / noise**2, average)
    target = (target - average - np.polyval(curve, risk) / scale) / noise

    folds = experiment.customers // FOLDS % INNER_FOLDS
    needed = min(INNER_FOLDS, -(-ENOUGH_HELD_OUT * INNER_FOLDS // len(target)))
    problem = _Problem(design, target, weights, [np.flatnonzero(folds == fold) for fold in range(needed)])
    line, by_line = _elastic_net(problem)
    trees, by_trees = _boosted_trees(problem, seed)
    line_weight, tree_weight = noise * _part_weights(problem, np.column_stack([by_line, by_trees]))
    line = line * line_weight
    return Formula(floor, curve, average + float(line[0]), line[1:].tolist(), float(tree_weight), trees)


def _risk_curve(
    risk: Floats, scale: Floats, target: Floats, precision: Floats, average: float
) -> list[float]:
    """A ridge regression on risk and risk * (1 - risk): an offer often saves a share of those who would churn."""
    shapes = np.column_stack([risk, risk * (1 - risk)])
    centre = np.average(shapes, axis=0, weights=precision / scale)
    prior = CURVE_PRIOR * average * scale.mean() / (shapes.std(axis=0) + 1e-6)
    inputs = (shapes - centre) * prior / scale[:, None]
    linear, bent = fitted = prior * _ridge(inputs, target, precision)
    return [float(-bent), float(linear + bent), float(-centre @ fitted)]


def _part_weights(problem: _Problem, parts: Floats) -> Floats:
    rows = np.concatenate(problem.held_out)
    left = problem.target[rows] - parts.mean(axis=1)
    return np.maximum(0.5 + WEIGHT_PRIOR * _ridge(WEIGHT_PRIOR * parts, left, problem.weights[rows]), 0.05)


def _ridge(inputs: Floats, target: Floats, precision: Floats) -> Floats:
    """The posterior mean, under a standard normal prior."""
    weighted = inputs.T * precision
    return np.asarray(np.linalg.solve(weighted @ inputs + np.eye(len(weighted)), weighted @ target))


def _plausibility(squared_errors: Floats) -> Floats:
    """Each setting's share of the held-out likelihood."""
    likelihood = np.exp((squared_errors.min() - squared_errors) / 2)
    return np.asarray(likelihood / likelihood.sum())


def _elastic_net(problem: _Problem) -> tuple[Floats, Floats]:
    """The intercept and coefficients, and the held-out predictions."""
    whole = _moments(problem, np.arange(len(problem.target)))
    parts = [_moments(problem, rows) for rows in problem.held_out]
    paths = [_path(whole - part) for part in parts]
    errors = sum(
        np.sum(path * (part[:-1, :-1] @ path - 2 * part[:-1, -1:]), axis=0)
        for path, part in zip(paths, parts, strict=True)
    )
    mix = _plausibility(np.asarray(errors))
    lines = [path @ mix for path in paths]
    held_out = [
        line[0] + np.einsum("ij,j->i", problem.design[rows], line[1:])
        for line, rows in zip(lines, problem.held_out, strict=True)
    ]
    return _path(whole) @ mix, np.concatenate(held_out)


def _moments(problem: _Problem, rows: Integers) -> Floats:
    """The weighted products of (1, the terms, the target). They are all that a linear fit needs."""
    moments = np.zeros((problem.design.shape[1] + 2,) * 2)
    for block in np.array_split(rows, 1 + len(rows) // BLOCK_ROWS):
        columns = np.column_stack([np.ones(len(block)), problem.design[block], problem.target[block]])
        columns *= np.sqrt(problem.weights[block])[:, None]
        moments += columns.T @ columns
    return moments


def _path(moments: Floats) -> Floats:
    """(intercept and coefficients, penalties)."""
    total, means = moments[0, 0], moments[0, 1:] / moments[0, 0]
    covariance = moments[1:, 1:] / total - np.outer(means, means)
    spread = np.sqrt(np.maximum(np.diag(covariance), 0) + 1e-4)
    # A square root of the covariance stands in for the rows.
    values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
    root = (vectors * np.sqrt(len(values) * np.maximum(values, 0))).T
    inputs, target = root[:, :-1], root[:, -1]
    largest = max(np.abs(target @ inputs).max() / len(root), 1e-9) / L1_RATIO
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        path = enet_path(inputs, target, l1_ratio=L1_RATIO, alphas=largest * PENALTIES, max_iter=100)[1]
    path *= spread[-1] / spread[:-1, None]
    return np.vstack([-means[:-1] @ path, path])


def _boosted_trees(problem: _Problem, seed: int) -> tuple[str, Floats]:
    """The trees, and the held-out predictions."""
    everyone = np.arange(len(problem.target))
    folds = [(np.delete(everyone, rows), rows) for rows in problem.held_out]
    data = lgb.Dataset(
        problem.design.astype(np.float32), problem.target, weight=problem.weights, params=TREES
    )
    total = sum(problem.weights[rows].sum() for rows in problem.held_out)
    tried = []
    for shape in SHAPES:
        settings, log = TREES | shape | {"seed": seed}, dict[str, Any]()
        callbacks: list[Any] = [lgb.record_evaluation(log), lgb.early_stopping(PATIENCE, verbose=False)]
        found: Any = lgb.cv(settings, data, MOST_TREES, folds, callbacks=callbacks, return_cvbooster=True)
        errors = total * np.array(log["valid"]["l2-mean"])
        count = max(FEWEST_TREES, round(float(_plausibility(errors) @ np.arange(1, len(errors) + 1))))
        tried.append((errors.min(), settings, count, found["cvbooster"].boosters))
        if count < 0.8 * MOST_TREES:
            break
    _, settings, count, boosters = min(tried, key=lambda one: one[0])
    held_out = [
        booster.predict(problem.design[rows], num_iteration=count, num_threads=1)
        for booster, rows in zip(boosters, problem.held_out, strict=True)
    ]
    return lgb.train(settings, data, count).model_to_string(), np.concatenate(held_out)
