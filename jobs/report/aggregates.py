"""The report's queries over whole tables. Each reads one date, or totals, and returns a few rows."""

import datetime as dt
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import sqlalchemy as sa

from ..project import Project
from ..retention.offer import Offer

RISK_BINS, PROFIT_BINS = 200, 400
SMALLEST_GROUP = 10  # a value that fewer customers share could point to one of them


class Bin(NamedTuple):
    number: int  # of RISK_BINS equal steps of probability
    tier: str
    customers: int
    already_churned: int


def nightly_totals(project: Project, since: dt.date) -> Sequence[Any]:
    tiers = project.tables.tier_totals.c
    names = ("customers", "expected_churners", "revenue_at_risk", "flagged", "control", "expected_profit")
    sums = (sa.cast(sa.func.sum(tiers[name]), sa.Double).label(name) for name in names)  # not as Decimal
    return project.warehouse.rows(
        sa.select(tiers.score_date, *sums)
        .where(tiers.score_date >= since)
        .group_by(tiers.score_date)
        .order_by(tiers.score_date)
    )


def risk_histogram(project: Project, day: dt.date) -> list[Bin]:
    scores = project.tables.scores.c
    binned = (
        sa.select(_bin(scores.churn_probability, RISK_BINS), scores.risk_tier, scores.already_churned)
        .where(scores.score_date == day)
        .subquery()
    )
    counts = project.warehouse.rows(sa.select(*binned.c, sa.func.count()).group_by(*binned.c))
    return [
        Bin(min(max(int(number), 0), RISK_BINS - 1), tier, count, count if gone else 0)
        for number, tier, gone, count in counts
    ]


def common_values(project: Project, day: dt.date) -> dict[str, tuple[str, int]]:
    """For each column that was a reason, its most frequent value there, and how many customers had it."""
    reasons, count = project.tables.reasons.c, sa.func.count()
    frequent = (
        sa.select(reasons.feature, reasons.feature_value, count)
        .where(reasons.score_date == day, reasons.feature_value.is_not(None))
        .group_by(reasons.feature, reasons.feature_value)
        .having(count >= SMALLEST_GROUP)
        .order_by(count.desc(), reasons.feature_value)
        .limit(500)
    )
    return {feature: (value, n) for feature, value, n in reversed(project.warehouse.rows(frequent))}


def profit_curve(project: Project, day: dt.date, retention: Mapping[str, Any]) -> list[tuple[float, float]]:
    """(contacts, expected profit), best prospects first, over all who may be contacted.

    From the scores, since the flags stop where profit does and so could not show the curve turning down.
    """
    cost, acceptance = retention.get("offer_cost"), retention.get("acceptance_rate")
    if cost is None or acceptance is None:
        return []
    scores = project.tables.scores.c
    gain = Offer(cost, acceptance).expected_profit(scores.churn_probability, scores.customer_value) + cost
    # Binning spares a sort. This squeezes any spread of values into 0 to 1, with break-even on a bin's edge.
    squeezed = sa.case((gain > 0, gain / (gain + (cost or 1))), else_=0)
    binned = (
        sa.select(_bin(squeezed, PROFIT_BINS), gain.label("gain"))
        .where(scores.score_date == day, scores.contactable, scores.customer_value.is_not(None))
        .subquery()
    )
    steps = project.warehouse.rows(
        sa.select(sa.func.count(), sa.func.sum(binned.c.gain))
        .group_by(binned.c.bin)
        .order_by(binned.c.bin.desc())
    )
    contacts = accumulate((count for count, _ in steps), initial=0)
    profits = accumulate((total - count * cost for count, total in steps), initial=0.0)
    return list(zip(contacts, profits, strict=True)) if steps else []


def _bin(share: Any, bins: int) -> Any:
    # ROUND, because engines disagree on what a cast to integer does and SQLite may lack FLOOR.
    return sa.func.round(share * bins - 0.5).label("bin")
