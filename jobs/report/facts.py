"""All that the report says, read from our tables. The warehouse does the adding up."""

import datetime as dt
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..errors import UsageError
from ..nights import latest_night
from ..project import Project
from ..status import health
from ..warehouse.types import now
from . import aggregates

TIERS = ("low", "medium", "high", "critical")
TREND_DAYS, DRIVERS, SEGMENTS, RUNS = 400, 8, 12, 8

Rows = Sequence[Any]


@dataclass(frozen=True)
class Facts:
    name: str
    written_at: dt.datetime
    overdue: dt.date | None  # a date that should be published by now
    night: Any
    settings: dict[str, Any]  # those that the night ran with, which today's churn.toml may no longer say
    totals: Rows  # one row a date, oldest first
    tiers: Rows
    histogram: list[aggregates.Bin]
    drivers: Rows
    common_values: dict[str, tuple[str, int]]
    profit_curve: list[tuple[float, float]]
    effects: Rows
    model: Any
    card: dict[str, Any]
    performance: Rows
    segments: Rows
    drift: Rows
    runs: Rows
    checks: Rows


def read_facts(project: Project) -> Facts:
    tables, rows, row = project.tables, project.warehouse.rows, project.warehouse.row
    night = latest_night(project)
    if night is None:
        raise UsageError("No scores are published yet, so there is nothing to report. Run `churn score`.")
    day, since = night.score_date, night.score_date - dt.timedelta(days=TREND_DAYS)

    def of_night(table: sa.Table) -> Any:
        by_run = "run_id" in table.c
        return sa.select(table).where(table.c.run_id == night.run_id if by_run else table.c.score_date == day)

    run, state = row(of_night(tables.runs)), health(project)
    settings = json.loads(run.settings) if run and run.settings else {}
    model = row(sa.select(tables.models).where(tables.models.c.model_version == night.model_version))
    drivers, performance, segments = tables.driver_totals.c, tables.performance.c, tables.segments.c
    return Facts(
        name=project.settings.name,
        written_at=now(),
        overdue=state.due_date if state.stale else None,
        night=night,
        settings=settings,
        totals=aggregates.nightly_totals(project, since),
        tiers=sorted(rows(of_night(tables.tier_totals)), key=lambda tier: -TIERS.index(tier.risk_tier)),
        histogram=aggregates.risk_histogram(project, day),
        drivers=rows(
            of_night(tables.driver_totals)
            .where(drivers.feature.not_in(project.settings.retention.hidden_reasons))
            .order_by(drivers.customers.desc(), drivers.feature)
            .limit(DRIVERS)
        ),
        common_values=aggregates.common_values(project, day),
        profit_curve=aggregates.profit_curve(project, day, settings.get("retention", {})),
        effects=rows(sa.select(tables.effects).order_by(tables.effects.c.last_date.desc()).limit(3)),
        model=model,
        card=json.loads(model.card or "{}"),
        performance=rows(
            sa.select(tables.performance)
            .where(performance.model == "blend", performance.score_date >= since)
            .order_by(performance.score_date)
        ),
        segments=rows(
            of_night(tables.segments)
            .where(segments.customers >= aggregates.SMALLEST_GROUP)
            .order_by(segments.mean_probability.desc(), segments.segment, segments.segment_value)
            .limit(SEGMENTS)
        ),
        drift=sorted(rows(of_night(tables.drift)), key=lambda drift: (not drift.drifted, -(drift.psi or 0))),
        runs=rows(sa.select(tables.runs).order_by(tables.runs.c.started_at.desc()).limit(RUNS)),
        checks=rows(of_night(tables.checks).order_by(tables.checks.c.check_number)),
    )
