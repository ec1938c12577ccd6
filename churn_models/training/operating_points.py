"""What is learned from out-of-fold margins: the calibration, the season, the thresholds and the tiers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats, Mask
from ..calibration import Calibration
from ..data.rows import Rows
from ..metrics import best_f1_threshold
from ..season import YEAR_DAYS, Season
from .seasons import corrected, days_old, is_seen_twice, without_season
from .splits import newest_period

FEWEST_RECENT = 100  # rows of each class


@dataclass(frozen=True)
class OperatingPoints:
    calibration: Calibration
    season: Season
    thresholds: dict[str, float]  # per model
    tier_cutoffs: dict[str, float]

    @classmethod
    def fit(cls, rows: Rows, margins: Floats, season: Season) -> Self:
        """Rows with NaN margins are skipped, and of dated rows only the recent ones count."""
        rows, known = replace(rows, matrix=rows.matrix[:, :0]), ~np.isnan(margins[0])  # no features to copy
        shares = _recent(rows, known).astype(float)
        if season and not is_seen_twice(rows):
            # One year cannot tell a new level from its last season, so all of it counts: the newer, the more.
            shares = known * np.maximum(1 - days_old(rows) / YEAR_DAYS, 0.1 * shares)
        recent, recent_margins = (
            replace(rows, weights=rows.weights * shares).take(shares > 0),
            margins[:, shares > 0],
        )
        labels, weights = recent.labels, recent.weights
        calibration = Calibration.fit(recent_margins, labels, without_season(recent, season).weights)
        if season:
            season = corrected(season, rows.take(known), calibration.logits(margins[:, known])["blend"])
            calibration = Calibration.fit(recent_margins, labels, without_season(recent, season).weights)
        probabilities = calibration.probabilities(recent_margins, season.shifts(recent.dates))
        thresholds = {
            name: best_f1_threshold(labels, p, weights=weights) for name, p in probabilities.items()
        }
        return cls(
            calibration,
            season,
            thresholds,
            _tier_cutoffs(probabilities["blend"], thresholds["blend"], weights),
        )

    def probabilities(self, rows: Rows, margins: Floats) -> dict[str, Floats]:
        return self.calibration.probabilities(margins, self.season.shifts(rows.dates))


def _recent(rows: Rows, known: Mask) -> Mask:
    """The newest period, reaching further back until it holds enough of each class."""
    if rows.dates is None:
        return known
    starts = [np.sort(rows.dates[known & (rows.labels == label)])[-FEWEST_RECENT:][0] for label in (0, 1)]
    return np.asarray(known & (rows.dates >= min(*starts, rows.dates[newest_period(rows)].min())))


def _tier_cutoffs(probabilities: Floats, threshold: float, weights: Floats) -> dict[str, float]:
    """High is worth flagging and above average; critical is its top quarter; medium is near it."""
    average = float(np.average(probabilities, weights=weights))
    high = max(threshold, average)
    above = probabilities > high
    critical = (1 + high) / 2
    if above.any():
        critical = float(
            np.quantile(probabilities[above], 0.75, weights=weights[above], method="inverted_cdf")
        )
    return {"medium": min(average, high / 2), "high": high, "critical": critical}
