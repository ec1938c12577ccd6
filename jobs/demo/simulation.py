"""Subscribers of an invented streaming service, a week at a time, and the raw tables that they leave behind.

Three kinds of customer are planted. A call keeps those who have had trouble. It does nothing for those who
have lost interest. And it drives away those who got the service with their phone, and had forgotten the fee.

Chance is drawn by seed and week alone. Two simulations that differ only in whom they contact therefore show
what would have become of the same customers otherwise.
"""

import datetime as dt
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from scipy.special import expit

from .population import Array, Population

WEEKS, WARM_UP_WEEKS, HORIZON_WEEKS, DRIFT_WEEKS = 64, 13, 4, 3
_NEVER = 10**6


class Simulation:
    """It stands at the start of `today`. Its last planned day is `end`, when about `customers` subscribe."""

    def __init__(self, end: dt.date, customers: int, seed: int = 0) -> None:
        self.first_day, self.seed, self.week = end - dt.timedelta(weeks=WEEKS), seed, 0
        self.people = Population.draw(customers, WEEKS, self._random(0))
        size = len(self.people.ids)
        self._left_day = np.full(size, _NEVER)
        self._contacted_week = np.full(size, -_NEVER)
        self._trouble_week = np.full(size, -_NEVER)
        self._interest = self._random(1).normal(size=size)  # wanders, and takes viewing with it

    @property
    def today(self) -> dt.date:
        return self.first_day + dt.timedelta(weeks=self.week)

    @property
    def subscribed(self) -> Array:
        return np.asarray((self.people.joined_day < 7 * self.week) & (self._left_day == _NEVER))

    @property
    def recently_contacted(self) -> Array:
        return np.asarray(self.week - self._contacted_week < HORIZON_WEEKS)

    def contact(self, ids: Iterable[str]) -> None:
        self._contacted_week[np.isin(self.people.ids, list(ids))] = self.week

    def advance_to(self, day: dt.date) -> dict[str, pa.Table]:
        """Live whole weeks up to `day`, which is at least one ahead. Returns the new rows of the event tables."""
        weeks = [self._live_a_week() for _ in range((day - self.today).days // 7)]
        return {name: pa.concat_tables(week[name] for week in weeks) for name in weeks[0]}

    def overwritten_tables(self) -> dict[str, pa.Table]:
        """As they stand today."""
        people, has_left = self.people, self._left_day != _NEVER
        known = people.joined_day < 7 * self.week
        return {
            "subscriptions": self._rows(
                known,
                started_on=self._dates(people.joined_day),
                ended_on=pa.array(self._dates(self._left_day), mask=~has_left),
                plan=people.plan,
                monthly_fee=people.monthly_fee,
            ),
            "accounts": self._rows(
                known,
                region=people.region,
                channel=people.channel,
                do_not_contact=people.do_not_contact,
                email=np.char.add(np.char.lower(people.ids), "@example.com"),
            ),
        }

    def _live_a_week(self) -> dict[str, pa.Table]:
        people, random, size, present = self.people, self._random(2), len(self.people.ids), self.subscribed
        days = 7 * self.week + random.integers(0, 7, size)
        leaves = present & (random.random(size) < self._weekly_risk()) & (self.week >= WARM_UP_WEEKS)
        self._left_day[leaves] = days[leaves]

        self._interest = 0.97 * self._interest + 0.24 * random.normal(size=size)
        watches = present & (random.random(size) < expit(self._interest - 0.3))
        hours = np.exp(0.8 + 0.5 * self._interest + 0.2 * random.normal(size=size))
        slowdown = 3 if self.week >= WEEKS - DRIFT_WEEKS else 1  # for the monitoring to find
        buffering = slowdown * np.exp(1.2 + 0.4 * people.connection + 0.2 * random.normal(size=size))
        complains = present & (random.random(size) < 0.015 * np.exp(0.6 * people.connection))
        self._trouble_week[complains] = self.week
        self.week += 1
        return {
            "sessions": self._rows(
                watches,
                watched_on=self._dates(days),
                hours=hours.round(1),
                buffering_minutes=buffering.round(1),
            ),
            "tickets": self._rows(complains, opened_on=self._dates(days)),
        }

    def _weekly_risk(self) -> Array:
        called, is_bundled = self.recently_contacted, self.people.channel == "Phone bundle"
        trouble = 0.07 * (self.week - self._trouble_week <= 12) * np.where(called & ~is_bundled, 0.1, 1)
        boredom = 0.14 * expit(-4 * (self._interest + 1.5))
        forgotten_fee = is_bundled * np.where(called, 0.15, 0.05)
        return np.asarray(0.002 + trouble + boredom + forgotten_fee)

    def _random(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, self.week])

    def _dates(self, days: Array) -> Array:
        return np.asarray(np.datetime64(self.first_day) + days.astype("timedelta64[D]"))

    def _rows(self, chosen: Array, **columns: Array | pa.Array) -> pa.Table:
        return pa.table({"customer_id": self.people.ids, **columns}).filter(chosen)
