"""What is learned from out-of-fold margins: the calibration, the flag thresholds and the tiers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Mask
from ..calibration import Calibration
from ..data.rows import Rows
from ..metrics import best_f1_threshold
from .splits import newest_period

FEWEST_RECENT = 100  # rows of each class


@dataclass(frozen=True)
class OperatingPoints:
    calibration: Calibration
    thresholds: dict[str, float]  # per model
    tier_cutoffs: dict[str, float]

    @classmethod
    def fit(cls, rows: Rows, margins: Floats) -> Self:
        """Rows with NaN margins are skipped, and of dated rows only the recent ones count."""
        chosen = _recent(rows, ~np.isnan(margins[0]))
        margins, labels, weights = margins[:, chosen], rows.labels[chosen], rows.weights[chosen]
        calibration = Calibration.fit(margins, labels, weights)
        probabilities = calibration.probabilities(margins)
        thresholds = {
            name: best_f1_threshold(labels, p, weights=weights) for name, p in probabilities.items()
        }
        return cls(
            calibration, thresholds, _tier_cutoffs(probabilities["blend"], thresholds["blend"], weights)
        )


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
