"""Simulated subscribers whose truth is known, as one labelled table of weekly snapshots.

Chance is drawn by seed and week alone. Two simulations that differ only in whom they contact therefore show
what would have become of those same customers otherwise.
"""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit

WEEKS = 78  # of snapshots before the last: 18 months
HORIZON_WEEKS = 4
HORIZON_DAYS = 7 * HORIZON_WEEKS


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """`customers` is roughly how many subscribe on the last day, `end`.

    `campaign_effect` is the share of the risk that a contact takes away, for one horizon. From `drift_from`
    on, buffering_minutes rises and nothing else changes. From `new_cause_from` on, customers leave over
    buffering and price, and no longer for the earlier reasons.
    """

    end: dt.date
    customers: int = 5000
    seed: int = 0
    campaign_effect: float = 0.5
    drift_from: dt.date | None = None
    new_cause_from: dt.date | None = None

    def date_of(self, week: int) -> dt.date:
        return self.end - dt.timedelta(weeks=WEEKS - week)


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


_NEVER = 10**6


class Simulation:
    """It stands at the start of `today`: that day's snapshot is taken, and its week is still to be lived."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.people = Population.draw(scenario)
        size = len(self.people.ids)
        self.week = -WARM_UP_WEEKS
        self._left_week = np.full(size, _NEVER)
        self._contacted_week = np.full(size, -_NEVER)
        self._interest = np.zeros(size)  # wanders, and takes viewing with it
        self._hours = np.zeros((8, size))  # by week, newest first
        self._tickets = np.zeros((13, size), np.int64)
        self._failed_payments = np.zeros((13, size), np.int64)
        self._snapshots: dict[int, tuple[Array, pa.RecordBatch]] = {}
        self._behave()

    @property
    def today(self) -> dt.date:
        return self.scenario.date_of(self.week)

    def advance_to(self, day: dt.date) -> None:
        """Live on until the last snapshot day that is not after `day`."""
        while self.scenario.date_of(self.week + 1) <= day:
            self._lose_customers()
            self.week += 1
            self._behave()

    def contact(self, ids: Iterable[str]) -> None:
        self._contacted_week[np.isin(self.people.ids, list(ids))] = self.week

    def snapshots(self, since: dt.date = dt.date.min) -> list[pa.RecordBatch]:
        """The warehouse's rows as they stand today. A label is NULL until its horizon has passed."""
        batches = []
        for week, (members, features) in self._snapshots.items():
            if self.scenario.date_of(week) >= since:
                left = (self._left_week[members] < week + HORIZON_WEEKS).astype(np.int64)
                is_open = np.full(len(members), week + HORIZON_WEEKS > self.week)
                batches.append(features.append_column("churned", pa.array(left, mask=is_open)))
        return batches

    def _random(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.scenario.seed, purpose, self.week + WARM_UP_WEEKS])

    def _has_begun(self, day: dt.date | None) -> bool:
        return day is not None and self.today >= day

    def _subscribed(self) -> Array:
        return np.asarray((self.people.joined_week <= self.week) & (self._left_week == _NEVER))

    def _behave(self) -> None:
        """What everyone did in the week before today."""
        people, random, size = self.people, self._random(1), len(self.people.ids)
        self._interest = 0.94 * self._interest + 0.34 * random.normal(size=size)
        usual_hours = np.exp(1.3 + 0.35 * people.appetite + 0.1 * winter(self.scenario, self.week))
        hours = usual_hours * np.exp(0.6 * self._interest) * random.gamma(8, 1 / 8, size)
        ticket_rate = 0.03 * np.exp(0.7 * people.connection)
        failure_rate = np.where(people.payment_method == "Voucher", 0.03, 0.008)
        self._hours = _pushed(self._hours, hours)
        self._tickets = _pushed(self._tickets, random.poisson(ticket_rate))
        self._failed_payments = _pushed(self._failed_payments, random.random(size) < failure_rate)
        self._idle_days = np.minimum(random.exponential(12 / hours), 60).astype(np.int64)
        self._buffering = np.exp(1.2 + 0.5 * people.connection + 0.2 * random.normal(size=size))
        mood = 7 + 0.9 * self._interest - 0.7 * self._tickets.sum(0) + random.normal(size=size)
        self._satisfaction = np.where(people.answers_surveys, np.clip(mood.round(), 0, 10), np.nan)
        if self.week >= 0:
            members = np.flatnonzero(self._subscribed())
            self._snapshots[self.week] = members, self._features().take(members)

    def _features(self) -> pa.RecordBatch:
        people, today = self.people, np.datetime64(self.today)
        recent, earlier = self._hours[:4].sum(0), self._hours[4:].sum(0)
        tenure_weeks = self.week - people.joined_week
        slowdown = 1.6 if self._has_begun(self.scenario.drift_from) else 1
        columns = {
            "customer_id": people.ids,
            "snapshot_date": np.full(len(recent), today),
            "signup_date": today - (7 * tenure_weeks + people.joined_weekday).astype("timedelta64[D]"),
            "plan": people.plan,
            "contract": people.contract,
            "region": people.region,
            "channel": people.channel,
            "payment_method": people.payment_method,
            "age": people.age,
            "monthly_fee": people.monthly_fee,
            "hours_watched_28d": recent.round(1),
            "hours_change_pct": np.where(tenure_weeks < 8, np.nan, (100 * (recent / earlier - 1)).round()),
            "days_since_login": self._idle_days,
            "support_tickets_90d": self._tickets.sum(0),
            "failed_payments_90d": self._failed_payments.sum(0),
            "buffering_minutes": (self._buffering * slowdown).round(1),
            "satisfaction": self._satisfaction,
            "annual_value": (12 * people.monthly_fee).round(2),
            "do_not_contact": people.do_not_contact,
        }
        return pa.record_batch({name: pa.array(values, from_pandas=True) for name, values in columns.items()})

    def _lose_customers(self) -> None:
        is_protected = self.week - self._contacted_week < HORIZON_WEEKS
        risk = expit(self._log_odds()) * np.where(is_protected, 1 - self.scenario.campaign_effect, 1)
        self._left_week[self._subscribed() & (self._random(2).random(len(risk)) < risk)] = self.week

    def _log_odds(self) -> Array:
        """Of leaving this week."""
        people = self.people
        if self._has_begun(self.scenario.new_cause_from):
            return np.asarray(-5.6 + 1.1 * people.connection + 1.6 * (people.plan == "Premium"))
        is_new = self.week - people.joined_week < 13
        return np.asarray(
            -5.5
            - 1.3 * self._interest
            - 0.65 * people.appetite
            + 0.75 * np.minimum(self._tickets.sum(0), 3)
            + 1.5 * np.minimum(self._failed_payments.sum(0), 2)
            - 1.3 * (people.contract == "Annual")
            + is_new * np.where(people.channel == "Promotion", 1.3, 0.4)
            + 0.3 * (people.plan == "Premium")
            + 0.3 * (people.region == "West")
            - 0.1 * winter(self.scenario, self.week)
        )


def _pushed(weeks: Array, newest: Array) -> Array:
    return np.vstack([newest, weeks[:-1]])
