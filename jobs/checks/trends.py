"""How a column's spread moved from date to date, and where it would be if that went on.

A mean gap or a decayed total goes up and down for each customer. Over all customers it still moves steadily one
way while the data is young, because each date sees a longer past.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from churn_models.arrays import Floats

from .ageing import MARGIN

FURTHEST_DAYS, FEWEST_DATES, LEAST_CORRELATION = 360, 4, 0.8
EXTREME_SHARE = 0.002  # nearer to none or all, a share has no steady normal score


def shares_below(counts: Sequence[Sequence[int]]) -> Floats:
    running = np.cumsum(counts, axis=1)
    return np.asarray(running / running[:, -1:])


@dataclass(frozen=True)
class Trend:
    """For each bin of a profile: the share of the rows up to its edge on the last date, and how that moves."""

    date: str
    shares: list[float]
    slopes: list[float]  # a day, of each share's normal score; 0 where it does not move steadily

    @classmethod
    def fit(cls, counts: Mapping[dt.date, Sequence[int]]) -> Self:
        """Give a whole year of dates where there is one: over half of it, a season also moves one way."""
        dates, last = sorted(counts), max(counts)
        shares = shares_below([counts[date] for date in dates])
        slopes = np.zeros(shares.shape[1])
        if len(dates) >= FEWEST_DATES:
            days, scores = np.array([(date - last).days for date in dates], float), _normal_scores(shares)
            days, scores = days - days.mean(), scores - scores.mean(axis=0)
            is_steady = abs(days @ scores) > LEAST_CORRELATION * np.sqrt(
                (days @ days) * (scores**2).sum(axis=0)
            )
            slopes = is_steady * (days @ scores) / (days @ days)
        return cls(str(last), shares[-1].round(4).tolist(), slopes.round(6).tolist())

    def reach(self, date: dt.date) -> Floats:
        """The shares on the last date, and as far as the trend can have moved them by `date`."""
        days = min(max((date - dt.date.fromisoformat(self.date)).days, 0), FURTHEST_DAYS)
        shares, moves = np.array(self.shares), MARGIN * days * np.array(self.slopes)
        moved = np.where(moves, ndtr(_normal_scores(shares) + moves), shares)
        return np.stack([shares, np.sort(moved)])


def _normal_scores(shares: Floats) -> Floats:
    return np.asarray(ndtri(shares.clip(EXTREME_SHARE, 1 - EXTREME_SHARE)))
