"""Contacts made with no control group: who had one, and an estimate of what it did to their churn."""

import datetime as dt
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn_models.arrays import Floats, Mask

from ..store import Store
from ..store.records import Performance

# The expected churn of the contacted is extrapolated from less risky customers, which widens its error.
EXTRAPOLATION_VARIANCE = 4
LEAST_EFFECT = 0.1  # a smaller gap may well be the model's own error


def contacted_between(store: Store, ids: pa.Array, first: dt.date, last: dt.date) -> Mask:
    return np.asarray(pc.is_in(ids, store.contacts.flagged_without_control(first, last)))


def contacted_around(store: Store, ids: pa.Array, days: NDArray[np.datetime64], horizon_days: int) -> Mask:
    """The rows whose label a contact may have changed. With no horizon, a label covers every contact so far."""
    if not horizon_days:
        return contacted_between(store, ids, dt.date(1970, 1, 1), dt.date.max)
    contacted, reach = np.zeros(len(ids), bool), np.timedelta64(horizon_days - 1, "D")
    nights = np.array([night.score_date for night in store.nights.all()], "datetime64[D]")
    for day in np.unique(days):
        if (abs(nights - day) <= reach).any():
            rows = days == day
            contacted[rows] = contacted_between(
                store, ids.filter(rows), (day - reach).item(), (day + reach).item()
            )
    return contacted


def contact_odds_ratio(store: Store, horizon_days: int) -> float | None:
    """How many times higher the contacted customers' odds of churn would be without it. None if chance explains it."""
    nights = [night for night in store.find(Performance, model="blend") if night.contacted_expected_churners]
    if not nights:
        return None
    contacted, observed, expected, untreated_churners = (
        sum(getattr(night, name) for night in nights)
        for name in ("contacted", "contacted_churners", "contacted_expected_churners", "churners")
    )
    # Nights within one horizon count the same departures again.
    horizons = 1 + (nights[-1].score_date - nights[0].score_date).days / horizon_days
    repeats = max(len(nights) / horizons, 1)
    error = math.sqrt(repeats * (expected + EXTRAPOLATION_VARIANCE * expected**2 / untreated_churners))
    if abs(expected - observed) < max(2 * error, LEAST_EFFECT * expected):
        return None
    odds_without, odds_with = ((count + 0.5) / (contacted - count + 0.5) for count in (expected, observed))
    return float(odds_without / odds_with)


def without_effect(weights: Floats, churned: Mask, odds_ratio: float) -> Floats:
    """Weights under which the odds of churn are `odds_ratio` times higher, and the total stays the same.

    Skipping these rows instead would drop the riskiest customers, and choose rows by their own future.
    """
    scaled = weights * np.where(churned, odds_ratio, 1)
    return np.asarray(scaled * weights.sum() / scaled.sum())
