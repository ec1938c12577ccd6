"""Who is scored on a date, and who of them churns. Snapshot, training and outcomes all use this one rule.

A population is a step with customer and snapshot_day. It offers the column churned.
"""

import sqlalchemy as sa
from sqlalchemy import func

from ..errors import UsageError
from ..settings import Settings
from .rows import Rows
from .statement import Expr, Stage, Statement, Step, rows_from, text_of, when
from .subscriptions import OPEN, coverage


def population(sql: Statement, settings: Settings) -> Step:
    name, horizon = settings.data.source or "", settings.data.horizon_days or 0
    rows, cancellations = Rows(sql, name, settings.sources[name]), settings.cancellations
    if rows.source.start and not (rows.source.end or cancellations):
        raise UsageError(
            f"Nothing says when a customer of {name} churns. Give `churn init` an --end, or run "
            "`churn add TABLE --id COL --time COL --cancellations`."
        )
    days = "\nUNION ALL ".join(f"SELECT {text_of(sql.day(date))} AS snapshot_day" for date in sql.dates)
    snapshots = sql.step("dates", "The snapshot dates, as days since 1970-01-01.", Stage.POPULATION, days)
    step = (_active if rows.source.time else _subscribed)(rows, snapshots, horizon)
    if cancellations:
        return _not_cancelled(Rows(sql, cancellations, settings.sources[cancellations]), step, horizon)
    return step


def days_with_rows(rows: Rows, name: str, comment: str, *conditions: Expr) -> Step:
    body, day = rows.select(*conditions).distinct(), rows.day(rows.source.time or "")
    return rows.sql.step(name, comment, Stage.SOURCES, body, customer=rows.customer, day_number=day)


def _active(rows: Rows, snapshots: Step, horizon: int) -> Step:
    conditions = [] if (is_activity := rows.is_activity()) is None else [is_activity]
    conditions += rows.sql.near_the_dates(rows.day(rows.source.time or ""), horizon, horizon)
    activity = days_with_rows(
        rows, "activity", f"The days on which each customer is active in {rows.name}.", *conditions
    )
    day, snapshot_day = activity["day_number"], snapshots["snapshot_day"]
    near = sa.and_(day >= snapshot_day - horizon, day < snapshot_day + horizon)
    step = rows.sql.step(
        "customers",
        f"Scored: active in the {horizon} days before a snapshot. Churned: not active in the {horizon} from it on.",
        Stage.POPULATION,
        rows_from(activity.table.join(snapshots.table, near), grouped_by=2).having(
            func.min(day - snapshot_day) < 0
        ),
        customer=activity["customer"],
        snapshot_day=snapshot_day,
    )
    step.add("last_day", func.max(when(day < snapshot_day, day)))
    step.add("churned", when(func.max(day - snapshot_day) < 0, 1, 0))
    return step


def _subscribed(rows: Rows, snapshots: Step, horizon: int) -> Step:
    periods, grace, snapshot_day = coverage(rows), rows.source.grace_days, snapshots["snapshot_day"]
    day, until = periods["day_number"], periods["covered_until"]
    is_running = sa.and_(day < snapshot_day, periods["end_day"] + grace >= snapshot_day)
    leaves = sa.and_(
        func.coalesce(periods["next_start"], OPEN) > until + max(grace, 1),
        until + grace >= snapshot_day,
        until < snapshot_day + horizon,
    )
    step = rows.sql.step(
        "customers",
        f"Scored: a subscription runs, or ended within the {grace} days of grace. "
        f"Churned: the last one ends within {horizon} days, and no other starts in time.",
        Stage.POPULATION,
        rows_from(periods.table.join(snapshots.table, day < snapshot_day + horizon), grouped_by=2).having(
            func.max(when(is_running, 1, 0)) == 1
        ),
        customer=periods["customer"],
        snapshot_day=snapshot_day,
    )
    step.add("last_day", func.max(when(day < snapshot_day, day)))
    step.add("churned", func.max(when(leaves, 1, 0)))
    return step


def _not_cancelled(rows: Rows, candidates: Step, horizon: int) -> Step:
    cancelled = days_with_rows(
        rows, "cancellations", f"The days of each customer's cancellations, from {rows.name}."
    )
    day, snapshot_day = cancelled["day_number"], candidates["snapshot_day"]
    joined = candidates.table.outerjoin(cancelled.table, cancelled["customer"] == candidates["customer"])
    has_left = sa.and_(day >= candidates["last_day"], day < snapshot_day)
    step = rows.sql.step(
        "remaining",
        f"Scored: not cancelled since the last activity or start. Churned: cancels within {horizon} days.",
        Stage.POPULATION,
        rows_from(joined, grouped_by=2).having(func.max(when(has_left, 1, 0)) == 0),
        customer=candidates["customer"],
        snapshot_day=snapshot_day,
    )
    step.add("churned", func.max(when(sa.and_(day >= snapshot_day, day < snapshot_day + horizon), 1, 0)))
    return step
