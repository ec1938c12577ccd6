"""Rounds the numbers that are saved with a model, so that none is a customer's exact value.

The step follows the distances between values, not their size, so a large offset loses nothing.
"""

import math
import sys
from decimal import ROUND_HALF_EVEN, Decimal
from typing import Any

import numpy as np

from ..arrays import Floats

NEAR_SHARE, FEWEST_NEAR = 0.01, 5  # of the rows, on each side of a value


def rounded(value: float, scale: float, direction: str = ROUND_HALF_EVEN) -> float:
    """A multiple of the largest power of ten within `scale`; with no scale, a value of two digits."""
    scale = min(scale or abs(value) / 10, sys.float_info.max)
    if not scale:
        return 0.0
    digits = math.floor(math.log10(scale))
    result = float(Decimal(repr(float(value))).scaleb(-digits).to_integral_value(direction).scaleb(digits))
    return min(max(result, -sys.float_info.max), sys.float_info.max)


def rounded_among(points: Any, ordered: Floats, direction: str = ROUND_HALF_EVEN) -> list[float]:
    """Quantiles of the sorted values `ordered`, each too coarse to tell the rows near it apart.

    A value that fills all those rows is rounded too, as one customer can have many rows.
    """
    near, last = max(FEWEST_NEAR, int(NEAR_SHARE * len(ordered))), len(ordered) - 1

    def scale(point: float) -> float:
        first, end = int(ordered.searchsorted(point, "left")), int(ordered.searchsorted(point, "right"))
        middle = (first + end) // 2
        span = float(ordered[min(middle + near, last)]) - float(ordered[max(middle - near, 0)])
        gaps = [abs(float(ordered[other]) - point) for other in (first - 1, end) if 0 <= other <= last]
        return max(span, min(gaps, default=0.0) / 2)

    return [rounded(point, scale(point), direction) for point in map(float, points)]


def rounded_between(cut: float, ordered: Floats) -> float:
    """A round number that divides the sorted values `ordered` as `cut` does, and is none of them."""
    above = int(np.searchsorted(ordered, cut, "right"))
    if above in (0, len(ordered)):
        return cut
    low, high = float(ordered[above - 1]), float(ordered[above])
    middle = rounded((low + high) / 2, (high - low) / 2)
    return middle if low < middle < high else cut
