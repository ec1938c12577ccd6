"""Finds the season in dated rows, apart from trend and chance, and keeps the models from learning it.

Left to themselves, the models learn last winter from whatever tells the date, such as a tenure that the
start of the data caps. They then take every later date for winter.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from sklearn.isotonic import isotonic_regression

from ..arrays import Floats, Integers, Mask, sigmoid
from ..data.rows import Rows
from ..season import WAVES, YEAR_DAYS, Season, waves

PERIOD_DAYS, MOST_YEARS, FEWEST_PERIODS = 14, 4, 4
# The dates must go round the year. The last date's label reaches part of the way.
COVERED_DAYS, MOST_BRIDGED_DAYS = 360, 60
LEAST_RETURNING_SHARE = 0.15  # of the rate's variance: what no steady rise or fall can explain
START_DAYS = 90  # the first dates have only the newest customers, and windows that the data does not fill
# In log likelihood. One year can give little, so it must pass `_comes_back` too.
LEAST_EVIDENCE_ONCE, LEAST_EVIDENCE_TWICE = 0.5, 2.0
# The sizes that are tried, in log odds: of the season, of the level's wandering in a year, and of one period's luck.
SEASON_SIZES, WANDERINGS, LUCKS = (
    (0.05, 0.1, 0.2, 0.4, 0.8),
    (0.03, 0.1, 0.2, 0.4, 0.8, 1.6),
    (0, 0.05, 0.1, 0.2, 0.4),
)
SMOOTH, SHARP = 0.25, 0.7  # each wave's variance, as a share of that of the wave before


def find_season(rows: Rows, horizon_days: int) -> Season:
    """The season of the churn rate itself, which the start of the data distorts less than any feature."""
    if rows.dates is None or days_spanned(rows) + min(horizon_days, MOST_BRIDGED_DAYS) < COVERED_DAYS:
        return Season()
    periods = _Periods.of(rows)
    if len(periods.years) < FEWEST_PERIODS:
        return Season()
    rates, variances = periods.shifts(np.zeros(len(rows)))
    if not (periods.seen_twice or _comes_back(rates, variances)):
        return Season()
    return _fit(periods, rates, variances)


def corrected(season: Season, rows: Rows, logits: Floats) -> Season:
    """Less what the models already tell from each date's customers, such as who is due to renew.

    `logits` are out of fold, and have no season added.
    """
    periods = _Periods.of(rows)
    (rates, _), (needed, variances) = periods.shifts(np.zeros(len(rows))), periods.shifts(logits)
    # Both come from the same labels, so most of their chance cancels.
    correction = _fit(periods, needed - rates, variances / 3)
    return Season(tuple(np.add(season.amplitudes, correction.amplitudes).tolist())) if correction else season


def without_season(rows: Rows, season: Season) -> Rows:
    """Reweighted, so that each date's odds of churn are what they would be at an average time of year."""
    if not season:
        return rows
    rate = np.average(rows.labels, weights=rows.weights)
    weights = rows.weights * np.exp(season.shifts(rows.dates) * (rate - rows.labels))
    return replace(rows, weights=weights / weights.mean())


def is_seen_twice(rows: Rows) -> bool:
    return days_spanned(rows) + MOST_BRIDGED_DAYS >= 2 * COVERED_DAYS


def days_spanned(rows: Rows) -> int:
    return int(days_old(rows).max())


def days_old(rows: Rows) -> Integers:
    """Counted back from the newest row."""
    return (
        np.zeros(len(rows), np.int64)
        if rows.dates is None
        else (rows.dates.max() - rows.dates).astype(np.int64)
    )


@dataclass(frozen=True)
class _Periods:
    """The recent rows, in groups of two weeks."""

    recent: Mask
    numbers: Integers  # each recent row's period
    labels: Integers
    weights: Floats
    years: Floats  # each period's mean date
    seen_twice: bool

    @classmethod
    def of(cls, rows: Rows) -> Self:
        ages, seen_twice = days_old(rows), is_seen_twice(rows)
        recent = ages <= (
            MOST_YEARS * YEAR_DAYS if seen_twice else max(ages.max() - START_DAYS, YEAR_DAYS + 1)
        )
        numbers = np.unique(ages[recent] // PERIOD_DAYS, return_inverse=True)[1]
        days = np.asarray(rows.dates)[recent].astype(np.int64)
        years = np.bincount(numbers, days) / np.bincount(numbers) / YEAR_DAYS
        weights = rows.weights[recent]
        # Uneven weights hold the evidence of fewer rows.
        weights = weights * weights.sum() / (weights @ weights)
        return cls(recent, numbers, rows.labels[recent], weights, years, seen_twice)

    def shifts(self, logits: Floats) -> tuple[Floats, Floats]:
        """What each period must add to `logits` to meet its labels, and the variance of that."""
        shifts = np.zeros(len(self.years))
        for _ in range(12):  # Newton's steps, with half a churner and half a stayer so that none is infinite
            risks, prior = sigmoid(logits[self.recent] + shifts[self.numbers]), sigmoid(shifts)
            errors = np.bincount(self.numbers, self.weights * (self.labels - risks)) + 0.5 - prior
            information = np.bincount(self.numbers, self.weights * risks * (1 - risks)) + prior * (1 - prior)
            shifts += np.clip(errors / information, -1, 1)
        return shifts, 1 / information


def _comes_back(rates: Floats, variances: Floats) -> bool:
    """A rate that only rises or only falls is a trend, however it bends."""
    fits = (isotonic_regression(rates, sample_weight=1 / variances, increasing=up) for up in (True, False))
    unexplained = min(float(((rates - fit) ** 2 / variances).sum()) for fit in fits)
    total = ((rates - np.average(rates, weights=1 / variances)) ** 2 / variances).sum()
    by_chance = len(rates) + 3 * np.sqrt(2 * len(rates))
    return bool(unexplained > max(by_chance, LEAST_RETURNING_SHARE * total))


def _fit(periods: _Periods, values: Floats, variances: Floats) -> Season:
    """A Gaussian process: a season, a wandering level and luck, of the sizes that make `values` likeliest."""
    basis, elapsed = waves(periods.years), periods.years - periods.years.min()
    values, walk = values - values.mean(), np.minimum.outer(elapsed, elapsed)

    def likeliest(spreads: list[Floats]) -> tuple[float, Floats]:
        fits = []
        for spread, wandering, luck in product(spreads, WANDERINGS, LUCKS):
            # The constant leaves the first level free.
            covariance = (basis * spread) @ basis.T + wandering**2 * walk + np.diag(variances + luck**2) + 25
            solved = np.linalg.solve(covariance, values)
            fits.append(
                (-(values @ solved + np.linalg.slogdet(covariance)[1]) / 2, spread * (solved @ basis))
            )
        return max(fits, key=lambda fit: fit[0])

    # A sharp peak that is seen only once is as likely a one-off.
    decays = (SMOOTH, SHARP) if periods.seen_twice else (SMOOTH,)
    shapes = [(1 - decay) * np.tile(decay ** np.arange(WAVES), 2) for decay in decays]
    with_season, amplitudes = likeliest([size**2 * shape for size in SEASON_SIZES for shape in shapes])
    without, _ = likeliest([np.zeros(2 * WAVES)])
    if with_season - without < (LEAST_EVIDENCE_TWICE if periods.seen_twice else LEAST_EVIDENCE_ONCE):
        return Season()
    return Season(tuple(amplitudes.round(5).tolist()))  # so that no last digit makes two trainings differ
