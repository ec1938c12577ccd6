"""Finds the columns that age by construction, such as tenure and totals, from each customer's dated rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn_models.arrays import Floats, Integers, bounded
from churn_models.data.rounding import rounded

FEWEST_CHANGES, ONE_WAY_SHARE = 30, 0.9  # not all changes: a refund lowers a total
NEAR_SHARE = 0.1  # of the steps, on each side of a value
MARGIN = 1.5  # totals grow faster in a busy season
MOST_STEPS = 100_000


@dataclass(frozen=True)
class Steps:
    """Pairs of row numbers: a customer on one date, and on their next."""

    earlier: Integers
    later: Integers
    days: Integers

    @classmethod
    def between(cls, ids: Any, dates: NDArray[np.datetime64]) -> Self:
        customers = pd.factorize(ids)[0]
        order = np.lexsort((dates, customers))
        days = np.diff(dates[order]).astype(np.int64)
        steps = np.flatnonzero((np.diff(customers[order]) == 0) & (days > 0))
        steps = steps[:: 1 + len(steps) // MOST_STEPS]
        return cls(order[steps], order[steps + 1], days[steps])


@dataclass(frozen=True)
class Ageing:
    """A column that moves only one way for each customer, and how fast."""

    starts: Floats  # of the steps, in order
    daily_changes: Floats

    @classmethod
    def find(cls, values: Floats, steps: Steps) -> Self | None:
        starts, ends = bounded(values[steps.earlier]), bounded(values[steps.later])
        # A sum of decimals can differ in its last digits from one query to the next.
        changes = np.where(np.isclose(starts, ends, rtol=1e-12, atol=0), 0, (ends - starts) / steps.days)
        rises, falls = int((changes > 0).sum()), int((changes < 0).sum())
        if max(rises, falls) < max(FEWEST_CHANGES, ONE_WAY_SHARE * (rises + falls)):
            return None
        known = np.flatnonzero(~np.isnan(changes))
        known = known[np.argsort(starts[known], kind="stable")]
        return cls(starts[known], changes[known].clip(*((0, None) if rises > falls else (None, 0))))

    def per_day(self, value: float) -> float:
        """The most that customers near `value` are expected to move in a day, on average."""
        near = int(NEAR_SHARE * len(self.starts))
        first, end = self.starts.searchsorted(value, "left"), self.starts.searchsorted(value, "right")
        change = MARGIN * float(self.daily_changes[max(first - near, 0) : end + near].mean())
        return rounded(change, abs(change) / 10)

    def reach(self, low: float, high: float, days: int) -> tuple[float, float]:
        """The range that values from `low` to `high` may cover within `days`."""
        return low + min(self.per_day(low), 0) * days, high + max(self.per_day(high), 0) * days
