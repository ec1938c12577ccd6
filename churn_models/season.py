"""How the time of year moves every customer's log odds of churn."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Floats

YEAR_DAYS = 365.25
WAVES = 6  # the shortest is two months long, so no score can jump from one day to the next


@dataclass(frozen=True)
class Season:
    """A sum of sines and cosines that repeat each year. With no amplitudes, there is no season."""

    amplitudes: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.amplitudes)

    def shifts(self, dates: Any) -> Floats | float:
        """What is added to the log odds on one date, or on each of many."""
        if not self:
            return 0.0
        days = np.asarray(dates, "datetime64[D]").astype(np.int64)
        distinct, places = np.unique(days, return_inverse=True)
        return np.asarray((waves(distinct / YEAR_DAYS) * self.amplitudes).sum(axis=1)[places])


def waves(years: Floats) -> Floats:
    """A row for each time: the sines, and then the cosines."""
    angles = 2 * np.pi * np.outer(years, np.arange(1, WAVES + 1))
    return np.hstack([np.sin(angles), np.cos(angles)])
