"""Summaries of one date's large tables. The warehouse adds them up, and returns a few rows."""

import datetime as dt
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import sqlalchemy as sa

from .database import Database
from .records import Flag, Score

RISK_BINS, PROFIT_BINS = 200, 400
SMALLEST_GROUP = 10  # a value that fewer customers share could point to one of them


class Bin(NamedTuple):
    number: int  # of RISK_BINS equal steps of probability
    tier: str
    customers: int
    already_churned: int


@dataclass(frozen=True)
class Summaries:
    database: Database

    def risk_histogram(self, day: dt.date) -> list[Bin]:
        scores = self.database.columns(Score)
        binned = sa.select(
            _bin(scores.churn_probability, RISK_BINS), scores.risk_tier, scores.already_churned
        )
        groups = binned.where(scores.score_date == day).subquery().c
        counts = self.database.warehouse.rows(sa.select(*groups, sa.func.count()).group_by(*groups))
        return [
            Bin(min(max(int(number), 0), RISK_BINS - 1), tier, count, count if gone else 0)
            for number, tier, gone, count in counts
        ]

    def sentences(self, day: dt.date) -> list[tuple[list[str | None], int]]:
        """Each combination of why_1 to why_3, and how many flagged or control customers have it."""
        flags = self.database.columns(Flag)
        whys = flags.why_1, flags.why_2, flags.why_3
        listed = sa.select(*whys, sa.func.count()).where(
            flags.score_date == day, flags.status.in_(["flagged", "control"])
        )
        return [(texts, count) for *texts, count in self.database.warehouse.rows(listed.group_by(*whys))]

    def profit_curve(self, day: dt.date, cost: float) -> list[tuple[float, float]]:
        """(contacts, expected profit), most profitable first, over all who may be contacted."""
        scores = self.database.columns(Score)
        gain = scores.expected_profit + cost
        # Bins avoid a sort. This maps any spread of values into -1 to 1, with break-even on a bin's edge.
        share = gain / (sa.func.abs(gain) + (cost or 1))
        binned = (
            sa.select(_bin(share, PROFIT_BINS), gain.label("gain"))
            .where(scores.score_date == day, scores.contactable, scores.expected_profit.is_not(None))
            .subquery()
        )
        by_bin = sa.select(sa.func.count(), sa.func.sum(binned.c.gain)).group_by(binned.c.bin)
        steps = self.database.warehouse.rows(by_bin.order_by(binned.c.bin.desc()))
        contacts = accumulate((count for count, _ in steps), initial=0)
        profits = accumulate((total - count * cost for count, total in steps), initial=0.0)
        return list(zip(contacts, profits, strict=True)) if steps else []


def _bin(share: Any, bins: int) -> Any:
    # ROUND, because engines disagree on what a cast to integer does and SQLite may lack FLOOR.
    return sa.func.round(share * bins - 0.5).label("bin")
