"""The learner's linear parts: a lasso, for when few columns matter, and a ridge, for when many do a little."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import enet_path

from ..arrays import Floats, Integers
from .problem import Problem

BLOCK_ROWS = 20_000
# By L1 ratio: the penalties, as shares of the least one that leaves every term out.
PENALTIES = {0.9: np.geomspace(1, 0.03, 16), 0.01: np.geomspace(0.1, 0.0005, 16)}


class Line(NamedTuple):
    coefficients: Floats  # the intercept first
    held_out: Floats


def fit_lines(problem: Problem) -> Iterator[Line]:
    """Each is the average over its penalties, weighted by their held-out likelihood."""
    whole = _moments(problem, np.arange(len(problem.target)))
    parts = [_moments(problem, rows) for rows in problem.held_out]
    for of_whole, *paths in zip(_paths(whole), *(_paths(whole - part) for part in parts), strict=True):
        errors = np.zeros(of_whole.shape[1])
        for path, part in zip(paths, parts, strict=True):
            errors += np.sum(path * (part[:-1, :-1] @ path - 2 * part[:-1, -1:]), axis=0)
        mix = np.exp((errors.min() - errors) / 2)
        mix /= mix.sum()
        held_out = [
            path[0] @ mix + np.einsum("ij,j->i", problem.design[rows], path[1:] @ mix)
            for path, rows in zip(paths, problem.held_out, strict=True)
        ]
        yield Line(of_whole @ mix, np.concatenate(held_out))


def _moments(problem: Problem, rows: Integers) -> Floats:
    """The weighted products of (1, the terms, the target). They are all that a linear fit needs."""
    moments = np.zeros((problem.design.shape[1] + 2,) * 2)
    for block in np.array_split(rows, 1 + len(rows) // BLOCK_ROWS):
        columns = np.column_stack([np.ones(len(block)), problem.design[block], problem.target[block]])
        columns *= np.sqrt(problem.weights[block])[:, None]
        moments += columns.T @ columns
    return moments


def _paths(moments: Floats) -> Iterator[Floats]:
    """For each L1 ratio: (the intercept and coefficients, penalties)."""
    total, means = moments[0, 0], moments[0, 1:] / moments[0, 0]
    covariance = moments[1:, 1:] / total - np.outer(means, means)
    spread = np.sqrt(np.maximum(np.diag(covariance), 0) + 1e-4)
    # A square root of the covariance stands in for the rows.
    values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
    root = (vectors * np.sqrt(len(values) * np.maximum(values, 0))).T
    inputs, target = root[:, :-1], root[:, -1]
    largest = max(np.abs(target @ inputs).max() / len(root), 1e-9)
    for ratio, penalties in PENALTIES.items():
        path = enet_path(inputs, target, l1_ratio=ratio, alphas=largest / ratio * penalties, max_iter=100)[1]
        path *= spread[-1] / spread[:-1, None]
        yield np.vstack([-means[:-1] @ path, path])
