"""What is learned from out-of-fold margins: the calibration, the flag thresholds and the tiers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import Floats
from .calibration import Calibration
from .metrics import best_f1_threshold
from .rows import Rows
from .splits import newest_period

FEWEST_RECENT = 100  # rows of the rarer class


@dataclass(frozen=True)
class OperatingPoints:
    calibration: Calibration
    thresholds: dict[str, float]  # per model
    tier_cutoffs: dict[str, float]

    @classmethod
    def fit(cls, rows: Rows, margins: Floats) -> Self:
        """Rows with NaN margins are skipped. Dated rows count only if recent, when enough of them are."""
        chosen = ~np.isnan(margins).any(axis=0)
        recent = chosen & newest_period(rows)
        if np.bincount(rows.labels[recent], minlength=2).min() >= FEWEST_RECENT:
            chosen = recent
        margins, labels, weights = margins[:, chosen], rows.labels[chosen], rows.weights[chosen]
        calibration = Calibration.fit(margins, labels, weights)
        probabilities = calibration.probabilities(margins)
        thresholds = {
            name: best_f1_threshold(labels, p, weights=weights) for name, p in probabilities.items()
        }
        return cls(
            calibration, thresholds, _tier_cutoffs(probabilities["blend"], thresholds["blend"], weights)
        )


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
