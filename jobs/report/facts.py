"""All that the report says, read from our tables."""

import datetime as dt
import json
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ..errors import UsageError
from ..monitoring.status import health
from ..project import Project
from ..store.records import (
    Check,
    Drift,
    DriverTotal,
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

TIERS = ("low", "medium", "high", "critical")
TREND_DAYS, DRIVERS, SEGMENTS, RUNS = 400, 8, 12, 8


@dataclass(frozen=True)
class Facts:
    name: str
    written_at: dt.datetime
    overdue: dt.date | None  # a date that should be published by now
    night: Night
    settings: dict[str, Any]  # those that the night ran with, which today's churn.toml may no longer say
    totals: list[TierTotal]  # of all tiers, one a date, oldest first
    tiers: list[TierTotal]
    histogram: list[Bin]
    drivers: list[DriverTotal]
    common_values: dict[str, tuple[str, int]]
    profit_curve: list[tuple[float, float]]
    effects: list[Effect]
    model: Model
    card: dict[str, Any]
    performance: list[Performance]
    segments: list[Segment]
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
    drivers = find(DriverTotal, order_by="-customers feature", score_date=day)
    segments = find(Segment, order_by="-mean_probability segment segment_value", score_date=day)
    return Facts(
        name=project.settings.name,
        written_at=now(),
        overdue=state.due_date if state.stale else None,
        night=night,
        settings=settings,
        totals=[_total(list(of_date)) for _, of_date in groupby(tiers, lambda tier: tier.score_date)],
        tiers=sorted(find(TierTotal, score_date=day), key=lambda tier: -TIERS.index(tier.risk_tier)),
        histogram=store.summaries.risk_histogram(day),
        drivers=[row for row in drivers if row.feature not in project.settings.retention.hidden_reasons][
            :DRIVERS
        ],
        common_values=store.summaries.common_values(day),
        profit_curve=[] if cost is None else store.summaries.profit_curve(day, cost),
        effects=find(Effect, order_by="-last_date", limit=3),
        model=model,
        card=model.read_card(),
        performance=[row for row in find(Performance, model="blend") if row.score_date >= since],
        segments=[row for row in segments if row.customers >= SMALLEST_GROUP][:SEGMENTS],
        drift=sorted(
            find(Drift, run_id=night.run_id), key=lambda drift: (not drift.drifted, -(drift.psi or 0))
        ),
        runs=find(Run, order_by="-started_at", limit=RUNS),
        checks=find(Check, run_id=night.run_id),
    )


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
