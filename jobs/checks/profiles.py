"""How each column was spread in training, and a snapshot's counts in the same bins."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from churn_models.arrays import Floats, sorted_known
from churn_models.data.columns import Column
from churn_models.data.rounding import rounded_among

from .learn_suite import Period, follows_the_calendar, with_nan_for_missing

PROFILE_FILE = "profile.json"
SCORE = Column("churn_probability", "number")
REFERENCE_ROWS, NUMBER_BINS, LEVEL_BINS = 2000, 10, 20


@dataclass(frozen=True)
class Profile:
    """A column in training. `counts` has a bin up to each edge, one above the last, and one for missing."""

    edges: list[float]
    counts: list[int]
    low: float
    high: float
    spread: float
    seasonal: bool

    @classmethod
    def learn(cls, column: Column, encoded: Floats, periods: Sequence[Period]) -> Self:
        values = with_nan_for_missing(column, encoded)
        # The newest dates only: against a mixture of years, every growing column would have drifted already.
        sizes = np.cumsum([len(rows) for rows in reversed(periods)])
        newest = values[np.concatenate(periods[-1 - int(np.searchsorted(sizes[:-1], REFERENCE_ROWS)) :])]
        known = sorted_known(newest)
        if column.kind == "category":
            edges = np.unique([*range(min(len(column.levels), LEVEL_BINS)), len(column.levels) - 1])
            low, high = 0.0, len(column.levels) - 1.0
        else:
            deciles = np.quantile(known, np.linspace(0, 1, NUMBER_BINS + 1)[1:-1], method="lower")
            edges, ever = np.unique(rounded_among(deciles, known, ROUND_CEILING)), sorted_known(values)
            (low,), (high,) = (
                rounded_among(ever[:1], ever, ROUND_FLOOR),
                rounded_among(ever[-1:], ever, ROUND_CEILING),
            )
        spread = float(known.std()) if column is SCORE else 0
        counts = _binned(newest, edges).tolist()
        return cls(edges.tolist(), counts, low, high, spread, follows_the_calendar(values, periods))


def profiles_json(features: dict[str, Profile], score: Profile) -> str:
    return json.dumps(
        {"features": {name: asdict(item) for name, item in features.items()}, "score": asdict(score)}
    )


def read_profiles(saved: str) -> tuple[dict[str, Profile], Profile]:
    document = json.loads(saved)
    return {name: Profile(**item) for name, item in document["features"].items()}, Profile(
        **document["score"]
    )


class Histogram:
    """One column of a snapshot, counted batch by batch."""

    def __init__(self, column: Column, profile: Profile) -> None:
        self.column, self.profile = column, profile
        self.counts, self.unfamiliar = np.zeros(len(profile.counts), np.int64), 0

    def add(self, encoded: Floats) -> None:
        values = with_nan_for_missing(self.column, encoded)
        self.counts += _binned(values, self.profile.edges)
        self.unfamiliar += int(((values < self.profile.low) | (values > self.profile.high)).sum())


def _binned(values: Floats, edges: Any) -> NDArray[np.int64]:
    """Counting below each of a few edges is quicker than searching for each row's bin."""
    present = len(values) - np.count_nonzero(np.isnan(values))
    return np.diff([0, *(np.count_nonzero(values <= edge) for edge in edges), present, len(values)])
