"""All that the report says, read from our tables."""

import datetime as dt
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from ..errors import UsageError
from ..monitoring.status import health
from ..project import Project
from ..settings.wording import label_of
from ..sources.meaning import churn_meaning
from ..store.records import (
    Check,
    Drift,
    Effect,
    Model,
    Night,
    Performance,
    Run,
    Segment,
    TierTotal,
)
from ..store.summaries import SMALLEST_GROUP, Bin
from ..warehouse.types import now
from .reasons import CommonReason, common_reasons

TIERS = ("low", "medium", "high", "critical")
TREND_DAYS, SEGMENT_VALUES, RUNS, FIRST_ON_THE_LIST = 400, 6, 8, 5


class Group(NamedTuple):
    """The customers who share a segment's value."""

    value: str
    customers: int
    risk: float
    at_stake: float  # the value at risk, or else the expected churners
    is_money: bool


@dataclass(frozen=True)
class Facts:
    name: str
    meaning: str  # of churn
    currency: str
    label: Callable[[str], str]  # a column's plain name
    written_at: dt.datetime
    overdue: dt.date | None  # a date that should be published by now
    night: Night
    settings: dict[str, Any]  # those that the night ran with, which today's churn.toml may no longer say
    totals: list[TierTotal]  # of all tiers, one a date, oldest first
    period: str | None  # of the budget, if it is longer than a night
    on_the_list: TierTotal  # summed over that period
    first_on_the_list: list[dict[str, Any]]
    tiers: list[TierTotal]
    histogram: list[Bin]
    reasons: list[CommonReason]
    profit_curve: list[tuple[float, float]]
    estimates_value: bool
    effects: list[Effect]
    model: Model
    card: dict[str, Any]
    performance: list[Performance]
    segments: dict[str, list[Group]]
    drift: list[Drift]
    runs: list[Run]
    checks: list[Check]


def read_facts(project: Project) -> Facts:
    store, find, night = project.store, project.store.find, project.store.nights.latest()
    if night is None:
        raise UsageError("No scores are published yet, so there is nothing to report. Run `churn score`.")
    day, since = night.score_date, night.score_date - dt.timedelta(days=TREND_DAYS)
    run, model = store.first(Run, run_id=night.run_id), store.registry.find(night.model_version)
    settings, state = json.loads(run.settings) if run and run.settings else {}, health(project)
    cost = settings.get("retention", {}).get("offer_cost")
    tiers = [tier for tier in find(TierTotal) if tier.score_date >= since]
    retention, card = project.settings.retention, model.read_card()
    list_dates = store.contacts.list_dates(night, retention.period_start(day))
    first = store.contacts.to_contact(night, retention.period_start(day), FIRST_ON_THE_LIST)
    return Facts(
        name=project.settings.name,
        meaning=churn_meaning(project.queries.with_horizon(model.horizon_days).settings),
        currency=retention.currency,
        label=partial(label_of, card=card, reasons=project.settings.reasons),
        written_at=now(),
        overdue=state.due_date if state.stale else None,
        night=night,
        settings=settings,
        totals=[_total(list(of_date)) for _, of_date in groupby(tiers, lambda tier: tier.score_date)],
        period=None if retention.budget_period == "night" else retention.budget_period,
        on_the_list=_total([tier for tier in tiers if tier.score_date in list_dates]),
        first_on_the_list=first.drop_columns("customer_id").to_pylist(),
        tiers=sorted(find(TierTotal, score_date=day), key=lambda tier: -TIERS.index(tier.risk_tier)),
        histogram=store.summaries.risk_histogram(day),
        reasons=common_reasons(store.summaries.sentences(day)),
        estimates_value=project.settings.estimates_value,
        profit_curve=[] if cost is None else store.summaries.profit_curve(day, cost),
        effects=find(Effect, order_by="-last_date", limit=3),
        model=model,
        card=card,
        performance=[row for row in find(Performance, model="blend") if row.score_date >= since],
        segments=_largest_groups(find(Segment, score_date=day)),
        drift=sorted(
            find(Drift, run_id=night.run_id), key=lambda drift: (not drift.drifted, -(drift.psi or 0))
        ),
        runs=find(Run, order_by="-started_at", limit=RUNS),
        checks=find(Check, run_id=night.run_id),
    )


def _largest_groups(rows: list[Segment]) -> dict[str, list[Group]]:
    is_money, groups = any(row.revenue_at_risk is not None for row in rows), dict[str, list[Group]]()
    for row in rows:
        if row.customers >= SMALLEST_GROUP:
            # A date that an earlier release published has no totals.
            churners = (
                row.customers * row.mean_probability
                if row.expected_churners is None
                else row.expected_churners
            )
            at_stake = (row.revenue_at_risk or 0) if is_money else churners
            group = Group(row.segment_value, row.customers, row.mean_probability, at_stake, is_money)
            groups.setdefault(row.segment, []).append(group)
    return {
        name: sorted(own, key=lambda group: -group.at_stake)[:SEGMENT_VALUES] for name, own in groups.items()
    }


def _total(tiers: list[TierTotal]) -> TierTotal:
    sums: dict[str, Any] = {}
    for name in (
        "customers",
        "expected_churners",
        "revenue_at_risk",
        "flagged",
        "control",
        "expected_profit",
    ):
        known = [value for tier in tiers if (value := getattr(tier, name)) is not None]
        sums[name] = sum(known) if known else None
    return TierTotal(score_date=tiers[0].score_date, **sums)
