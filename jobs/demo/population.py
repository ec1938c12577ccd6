"""Everyone who will ever subscribe, with the traits that stay the same for as long as they do."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .scenario import WEEKS, Scenario

# Lived before the first snapshot, so that history starts with a settled mix of old and new customers.
WARM_UP_WEEKS = 104
FEES = {"Basic": 9.0, "Standard": 15.0, "Premium": 24.0}

Array = NDArray[Any]


@dataclass(frozen=True)
class Population:
    ids: Array
    joined_week: Array
    joined_weekday: Array
    plan: Array
    contract: Array
    region: Array
    channel: Array
    payment_method: Array
    age: Array
    monthly_fee: Array
    do_not_contact: Array
    # The warehouse never sees these, only their consequences.
    appetite: Array
    connection: Array
    answers_surveys: Array

    @classmethod
    def draw(cls, scenario: Scenario) -> Self:
        random = np.random.default_rng([scenario.seed, 0])
        joined_week = _arrivals(scenario, random)
        size = len(joined_week)

        def pick(shares: dict[str, float]) -> Array:
            return random.choice(list(shares), size, p=list(shares.values()))

        plan = pick({"Basic": 0.4, "Standard": 0.4, "Premium": 0.2})
        contract = pick({"Monthly": 0.8, "Annual": 0.2})
        list_price = np.select([plan == name for name in FEES], list(FEES.values()))
        age = np.clip(18 + random.gamma(4, 5.5, size), 18, 85).round()
        return cls(
            ids=np.char.mod("C%06d", random.permutation(size) + 1),
            joined_week=joined_week,
            joined_weekday=random.integers(1, 8, size),
            plan=plan,
            contract=contract,
            region=pick({"North": 0.3, "South": 0.25, "East": 0.25, "West": 0.2}),
            channel=pick({"Search": 0.4, "Referral": 0.2, "Promotion": 0.25, "Partner": 0.15}),
            payment_method=pick({"Card": 0.55, "Direct debit": 0.3, "Voucher": 0.15}),
            age=np.where(random.random(size) < 0.12, np.nan, age),
            monthly_fee=(list_price * np.where(contract == "Annual", 0.85, 1)).round(2),
            do_not_contact=random.random(size) < 0.05,
            appetite=random.normal(size=size),
            connection=random.normal(size=size),
            answers_surveys=random.random(size) < 0.45,
        )


def winter(scenario: Scenario, week: int) -> float:
    """1 in mid-January and -1 in mid-July."""
    return float(np.cos(2 * np.pi * (scenario.date_of(week).timetuple().tm_yday - 15) / 365))


def _arrivals(scenario: Scenario, random: np.random.Generator) -> Array:
    """The week in which each customer joins: more every year, and more in winter."""
    weeks = np.arange(-WARM_UP_WEEKS, WEEKS + 1)
    seasons = 1 + 0.2 * np.array([winter(scenario, int(week)) for week in weeks])
    arrivals = random.poisson(0.017 * scenario.customers * np.exp(0.004 * (weeks - WEEKS)) * seasons)
    arrivals[0] = 0.57 * scenario.customers
    return np.repeat(weeks, arrivals)
