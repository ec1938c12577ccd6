"""Array types, and the logistic function, which SciPy has but is too slow to import for scoring."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def log_sigmoid(margins: Floats) -> Floats:
    return np.asarray(np.minimum(margins, 0) - np.log1p(np.exp(-np.abs(margins))))


def sigmoid(margins: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(margins, -700.0, dtype=np.float64))))
