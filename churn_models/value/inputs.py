"""What the value model reads of a customer: rates of spend, and traits that no currency changes."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import Floats, bounded

Kind = Literal["events", "subscriptions"]

# The generated features that it reads. One that a model lacks counts as 0.
COLUMNS: dict[Kind, tuple[str, ...]] = {
    "events": (
        "spend_decayed_30d",
        "spend_decayed_270d",
        "refunded_share",
        "active_days",
        "active_days_decayed_90d",
        "recency_days",
        "tenure_days",
    ),
    "subscriptions": ("current_amount", "tenure_days", "days_to_renewal"),
}
# Before any fitting: the weight of the typical customer's rate, and then those of the customer's own.
FIRST_WEIGHTS: dict[Kind, tuple[float, ...]] = {"events": (0.2, 0.2, 0.6), "subscriptions": (0.01, 0.99)}
WEEK, MONTH = 7, 30


class Inputs(NamedTuple):
    """Each has a row for every input, and a column for every customer. None is missing."""

    rates: Floats  # the first is 1, which stands for the typical customer
    traits: Floats

    def take(self, customers: object) -> "Inputs":
        return Inputs(*(np.ascontiguousarray(part[:, np.asarray(customers)]) for part in self))


def read_inputs(kind: Kind, positions: Mapping[str, int], matrix: Floats, large_rate: float = 0) -> Inputs:
    """`positions` says where in the matrix each of `COLUMNS` is."""
    values = _values(kind, positions, matrix)
    rates, traits = _of_events(values, large_rate) if kind == "events" else _of_subscriptions(values)
    newness = 1 / (values["tenure_days"] + 2 * MONTH)
    return Inputs(np.array([np.ones(len(matrix)), *rates]), np.array([newness, *traits]))


def repeat_rates(positions: Mapping[str, int], matrix: Floats) -> Floats:
    """In events, the spend per day since the first purchase, which is itself left out."""
    values = _values("events", positions, matrix)
    repeated = 1 - 1 / np.maximum(values["active_days"], 1)
    days = _decayed_days(np.maximum(values["tenure_days"], MONTH), 270)
    return np.asarray(_kept(values) * repeated * values["spend_decayed_270d"] / days)


def _values(kind: Kind, positions: Mapping[str, int], matrix: Floats) -> dict[str, Floats]:
    return {
        name: np.fmax(bounded(matrix[:, positions[name]]), 0) if name in positions else np.zeros(len(matrix))
        for name in COLUMNS[kind]
    }


def _decayed_days(days: Floats, half_life: int) -> Floats:
    decay = math.log(2) / half_life
    return np.asarray(-np.expm1(-decay * days) / decay)


def _kept(values: Mapping[str, Floats]) -> Floats:
    return 1 - np.minimum(values["refunded_share"], 1)


def _of_events(values: Mapping[str, Floats], large_rate: float) -> tuple[list[Floats], list[Floats]]:
    """Tenure and counts grow with the history itself, so they enter in forms that level off."""

    def per_day(name: str, half_life: int) -> Floats:
        # A month is added, so that one purchase yesterday is not a rate of one a day.
        days = _decayed_days(values["tenure_days"] + MONTH, half_life)
        return np.asarray(values[f"{name}_decayed_{half_life}d"] / days)

    rates: list[Floats] = [_kept(values) * per_day("spend", half_life) for half_life in (30, 270)]
    if large_rate:
        # One large order says little of the next: on one day, four times a large rate counts as twice.
        times_large, days = np.maximum(rates[-1] / large_rate, 1), np.maximum(values["active_days"], 1)
        rates = [rate / times_large ** (0.5 / days / days) for rate in rates]
    traits: list[Floats] = [
        np.log(values["recency_days"] + WEEK),
        np.log(per_day("active_days", 90) + 1e-4),
        1 / np.sqrt(np.maximum(values["active_days"], 1)),
    ]
    return rates, traits


def _of_subscriptions(values: Mapping[str, Floats]) -> tuple[list[Floats], list[Floats]]:
    return [values["current_amount"]], [np.log(values["days_to_renewal"] + WEEK)]
