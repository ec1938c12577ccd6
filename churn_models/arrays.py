"""Array types and small functions on arrays. SciPy has some, but is too slow to import for scoring."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

LARGEST_NUMBER = 1e100  # its square is still finite


def bounded(matrix: Floats) -> Floats:
    return np.clip(matrix, -LARGEST_NUMBER, LARGEST_NUMBER)


def sorted_known(values: Floats) -> Floats:
    """The values that are not missing, in order; a single zero if there are none."""
    known = values[~np.isnan(values)]
    return np.sort(bounded(known)) if len(known) else np.zeros(1)


def equal_batches(rows: Floats, size: int) -> Floats:
    """The last batch is filled with zeros. A batch's shape picks a net's kernels, and so its rounding."""
    batches = np.zeros((-(-len(rows) // size), size, *rows.shape[1:]), np.float32)
    batches.reshape(-1, *rows.shape[1:])[: len(rows)] = rows
    return batches


def log_sigmoid(margins: Floats) -> Floats:
    return np.asarray(np.minimum(margins, 0) - np.log1p(np.exp(-np.abs(margins))))


def sigmoid(margins: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(margins, -700.0, dtype=np.float64))))
