"""Which customers are like those in the experiment. Their uplift alone is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Self

import numpy as np

from ..arrays import LARGEST_NUMBER, Floats, Mask, sorted_known
from ..data.rounding import rounded
from .experiment import Experiment

RARE_SHARE, FEWEST_LEVEL_ROWS, MOST_OUTLIERS = 0.005, 5, 20
DAYS_OF_AGEING = 365  # how long a column that moves with the calendar stays in range
RISK_MARGIN = 0.5  # in standard deviations of the log odds


@dataclass(frozen=True)
class Support:
    ranges: Sequence[tuple[int, float, float, bool]]  # column, low, high, and whether it may be missing
    levels: Sequence[tuple[int, list[bool]]]  # column, and whether each code is known
    log_odds: Sequence[float]  # the least and the most risk

    @classmethod
    def learn(cls, experiment: Experiment, slack: Mapping[int, float]) -> Self:
        """`slack` widens a column's range, by how far it may move with the calendar."""
        ranges, levels = [], []
        for column, level_count in enumerate(experiment.level_counts):
            values, extra = experiment.matrix[:, column], min(slack.get(column, 0), LARGEST_NUMBER)
            if level_count and extra < LARGEST_NUMBER:
                levels.append((column, _known_levels(values, level_count)))
            else:
                ranges.append((column, *_range(values, extra), bool(extra or np.isnan(values).any())))
        ordered = np.sort(_log_odds(experiment.risk))
        outliers, margin = min(int(RARE_SHARE * len(ordered)), MOST_OUTLIERS), RISK_MARGIN * ordered.std()
        margin = max(margin, 0.25)
        return cls(
            ranges, levels, np.round([ordered[outliers] - margin, ordered[~outliers] + margin], 2).tolist()
        )

    def covers(self, columns: Sequence[Floats], risk: Floats) -> Mask:
        log_odds = _log_odds(risk)
        known: Mask = (log_odds >= self.log_odds[0]) & (log_odds <= self.log_odds[1])
        for column, low, high, may_be_missing in self.ranges:
            values = columns[column]
            known &= (
                ~((values < low) | (values > high)) if may_be_missing else (values >= low) & (values <= high)
            )
        for column, codes in self.levels:
            known &= np.take(codes, columns[column].astype(np.intp))
        return known


def _range(values: Floats, slack: float) -> tuple[float, float]:
    """The experiment's range, and as much again on each side."""
    low, high = map(float, sorted_known(values)[[0, -1]])
    margin = high - low + slack
    return rounded(low - margin, margin / 10, ROUND_FLOOR), rounded(high + margin, margin / 10, ROUND_CEILING)


def _known_levels(codes: Floats, level_count: int) -> list[bool]:
    """Rare levels, and new ones, are known only where it was usual to have a rare level."""
    counts = np.bincount(codes.astype(np.intp), minlength=level_count)
    rare = counts < FEWEST_LEVEL_ROWS
    rare[-2] = True  # the encoder's code for a rare or new level
    return [bool(known) for known in ~rare | (counts[rare].sum() >= RARE_SHARE * len(codes))]


def _log_odds(risk: Floats) -> Floats:
    risk = np.clip(risk, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(risk / (1 - risk)))
