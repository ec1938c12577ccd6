"""Drift against training, as the population stability index (PSI) of each feature and of the score."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Any, Self

import duckdb
import numpy as np
from numpy.typing import NDArray

from churn_models.arrays import sorted_known
from churn_models.columns import Column
from churn_models.rounding import rounded_among

from ..checks.learning import Floats, Rows, follows_the_calendar, with_nan_for_missing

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
    def learn(cls, column: Column, encoded: Floats, periods: Sequence[Rows]) -> Self:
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


class DriftMeter:
    def __init__(self, saved: str) -> None:
        document = json.loads(saved)
        self.profiles = {name: Profile(**profile) for name, profile in document["features"].items()}
        self.profiles[SCORE.name] = Profile(**document["score"])
        self.counts = {
            name: np.zeros(len(profile.counts), np.int64) for name, profile in self.profiles.items()
        }
        self.unfamiliar = dict.fromkeys(self.profiles, 0)

    def add(self, column: Column, encoded: Floats) -> None:
        if column.name == SCORE.name and column is not SCORE:
            return  # a feature of that name gives way to the score
        values, profile = with_nan_for_missing(column, encoded), self.profiles[column.name]
        self.counts[column.name] += _binned(values, profile.edges)
        self.unfamiliar[column.name] += int(((values < profile.low) | (values > profile.high)).sum())

    def add_scores(self, database: duckdb.DuckDBPyConnection) -> None:
        for batch in database.sql("SELECT churn_probability FROM scored").to_arrow_reader(500_000):
            self.add(SCORE, batch[0].to_numpy())

    def figures(self, threshold: float) -> list[dict[str, Any]]:
        return [self._figures(name, threshold) for name in self.profiles]

    def _figures(self, name: str, threshold: float) -> dict[str, Any]:
        profile, tonight = self.profiles[name], self.counts[name]
        trained = np.array(profile.counts)
        used = (trained + tonight) > 0
        before, after = ((counts[used] + 0.5) / (counts[used] + 0.5).sum() for counts in (trained, tonight))
        psi = float((after - before) @ np.log(after / before))
        # Without drift, PSI is a chi-square over the two sample sizes. This is about its 99.9th percentile.
        noise = (used.sum() + 5 * np.sqrt(used.sum())) * (1 / trained.sum() + 1 / tonight.sum())
        return {
            "feature": name[:255],
            "psi": psi,
            "drifted": bool(psi > threshold + noise) and not profile.seasonal,
            "missing_share": float(tonight[-1] / tonight.sum()),
            "trained_missing_share": float(trained[-1] / trained.sum()),
            "unfamiliar_share": self.unfamiliar[name] / int(tonight.sum()),
        }


def _binned(values: Floats, edges: Any) -> NDArray[np.int64]:
    """Counting below each of a few edges is quicker than searching for each row's bin."""
    present = len(values) - np.count_nonzero(np.isnan(values))
    return np.diff([0, *(np.count_nonzero(values <= edge) for edge in edges), present, len(values)])
