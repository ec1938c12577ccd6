"""How each column was spread in training, and a snapshot's counts in the same bins."""

import datetime as dt
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from churn_models.arrays import Floats, sorted_known
from churn_models.data.columns import Column
from churn_models.data.rounding import rounded_among

from .ageing import Ageing
from .learn_suite import PERIOD_ROWS, Period, follows_the_calendar, with_nan_for_missing
from .trends import Trend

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
    months: dict[str, list[int]] = field(default_factory=dict)  # the last year's counts, by month from "1"
    growth: list[float] = field(default_factory=list)  # a day, of `low`, each edge and `high`, if it ages
    since: str | None = None  # the date that growth counts from
    trend: Trend | None = None

    @classmethod
    def learn(
        cls,
        column: Column,
        encoded: Floats,
        periods: Sequence[Period],
        dates: NDArray[np.datetime64] | None = None,
        ageing: Ageing | None = None,
        unlabelled: Mapping[dt.date, Floats] | None = None,
    ) -> Self:
        """`unlabelled` are the values of dates after the last that was trained on."""
        values = with_nan_for_missing(column, encoded)
        # The newest dates only: against a mixture of years, every growing column would have drifted already.
        sizes = np.cumsum([len(rows) for rows in reversed(periods)])
        reference = np.concatenate(periods[-1 - int(np.searchsorted(sizes[:-1], REFERENCE_ROWS)) :])
        newest = values[reference]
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
        profile = cls(edges.tolist(), counts, low, high, spread, follows_the_calendar(values, periods))
        if dates is None:
            return profile
        by_date = {dates[rows[0]].item(): values[rows] for rows in periods if len(periods) > 1}
        by_date |= {date: with_nan_for_missing(column, own) for date, own in (unlabelled or {}).items()}
        if by_date:
            trend = Trend.fit({date: _binned(own, edges).tolist() for date, own in by_date.items()})
            profile = replace(profile, trend=trend)
        if ageing:  # its earlier months will not come back
            growth = [ageing.per_day(value) for value in (low, *edges, high)]
            return replace(profile, growth=growth, since=str(dates[reference].min()))
        rows = np.concatenate(periods)
        months = dates[rows].astype("datetime64[M]").astype(np.int64) % 12 + 1
        by_month = {str(month): values[rows[months == month]] for month in np.unique(months)}
        return replace(
            profile,
            months={
                m: _binned(own, edges).tolist() for m, own in by_month.items() if len(own) >= PERIOD_ROWS
            },
        )

    def aged(self, date: dt.date) -> Self:
        """With the edges and the range as far as ageing can have moved them by `date`."""
        if not self.since:
            return self
        days = (date - dt.date.fromisoformat(self.since)).days
        low, *edges, high = (
            np.array([self.low, *self.edges, self.high]) + days * np.array(self.growth)
        ).tolist()
        return replace(self, edges=sorted(edges), low=min(low, self.low), high=max(high, self.high))

    def in_season(self, date: dt.date) -> list[list[int]]:
        """The counts of the date's month and of the two beside it, where the history has them."""
        near = (str((date.month + step - 1) % 12 + 1) for step in (-1, 0, 1))
        return [self.months[month] for month in near if month in self.months]


def profiles_json(features: dict[str, Profile], score: Profile) -> str:
    return json.dumps(
        {"features": {name: asdict(item) for name, item in features.items()}, "score": asdict(score)}
    )


def read_profiles(saved: str) -> tuple[dict[str, Profile], Profile]:
    def read(item: dict[str, Any]) -> Profile:
        trend = item.pop("trend", None)
        return Profile(**item, trend=trend and Trend(**trend))

    document = json.loads(saved)
    return {name: read(item) for name, item in document["features"].items()}, read(document["score"])


class Histogram:
    """One column of a snapshot, counted batch by batch: in training's bins, and in those bins once aged."""

    def __init__(self, column: Column, profile: Profile, date: dt.date) -> None:
        self.column, self.profile, self._aged = column, profile, profile.aged(date)
        self.counts, self.aged_counts = np.zeros((2, len(profile.counts)), np.int64)
        self.unfamiliar = 0

    def add(self, encoded: Floats) -> None:
        values = with_nan_for_missing(self.column, encoded)
        counts = _binned(values, self.profile.edges)
        self.counts += counts
        self.aged_counts += counts if self._aged is self.profile else _binned(values, self._aged.edges)
        self.unfamiliar += int(((values < self._aged.low) | (values > self._aged.high)).sum())

    def merge(self, other: Self) -> None:
        self.counts += other.counts
        self.aged_counts += other.aged_counts
        self.unfamiliar += other.unfamiliar


def _binned(values: Floats, edges: Any) -> NDArray[np.int64]:
    """Counting below each of a few edges is quicker than searching for each row's bin."""
    present = len(values) - np.count_nonzero(np.isnan(values))
    return np.diff([0, *(np.count_nonzero(values <= edge) for edge in edges), present, len(values)])
