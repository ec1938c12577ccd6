"""The three largest of each row's contributions."""

from collections.abc import Iterable

import numpy as np

from ..arrays import Floats, Integers, Mask
from ..data.frames import normalise

REASONS = 3
LEAST_CONTRIBUTION = 1e-9  # anything smaller is rounding, not a reason


def largest(contributions: Floats, allowed: Mask) -> tuple[Integers, Floats]:
    """Their columns and sizes, among those `allowed`; -1 and 0 where fewer raise the risk."""
    left, every_row = np.multiply(contributions, allowed, order="C"), np.arange(len(contributions))
    columns, amounts = np.full((len(left), REASONS), -1), np.zeros((len(left), REASONS))
    for place in range(REASONS):
        best = left.argmax(axis=1)
        raises = left[every_row, best] > LEAST_CONTRIBUTION
        columns[:, place] = np.where(raises, best, -1)
        amounts[:, place] = np.where(raises, left[every_row, best], 0)
        left[every_row, best] = 0
    return columns, amounts


def not_hidden(names: list[str], hidden: Iterable[str]) -> Mask:
    left_out = set(map(normalise, hidden))
    return np.array([normalise(name) not in left_out for name in names])
