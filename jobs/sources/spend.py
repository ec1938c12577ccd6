"""The spend query: what each training customer spent around each date, from which value at stake is learned."""

import datetime as dt
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import func

from churn_models.data.words import readable

from ..settings import Settings
from ..settings.sources import Source
from ..warehouse.connection import Warehouse
from .generated import Builder
from .population import days_with_rows
from .rows import Rows
from .statement import Expr, Stage, Step, rows_from, when
from .subscriptions import YEAR, periods

BEFORE, IN_HORIZON, AFTER_HORIZON = "spend_before", "spend_in_horizon", "spend_after_horizon"
WHOLE_SHARE = 0.2  # of the training dates, whose window must have passed
_PERIOD_NAMES = {YEAR / 12: {"mrr", "monthly", "month"}, YEAR: {"arr", "annual", "yearly", "year"}}


def window_days(dates: Sequence[dt.date], horizon_days: int, value_days: int) -> int:
    """`value_days`, or fewer if the history is too short. The newest date is a horizon before the data's end."""
    ordered = sorted(dates)
    return min(value_days, horizon_days + (ordered[-1] - ordered[int(WHOLE_SHARE * len(ordered))]).days)


def spend_sql(warehouse: Warehouse, settings: Settings, dates: Sequence[dt.date]) -> str:
    """The window is in two parts, as its first is known on every training date, and the rest on the older."""
    builder, name = Builder.on_dates(warehouse, settings, dates), settings.data.source or ""
    sql, customers, horizon = builder.sql, builder.customers, settings.data.horizon_days or 0
    window = window_days(dates, horizon, settings.data.value_days or 0)
    rows, split = Rows(sql, name, settings.sources[name]), min(horizon, window)
    paid = _purchases(rows, window, split) if rows.source.time else _paid_periods(rows, settings)

    day, first, until = customers["snapshot_day"], paid["first_day"], paid["until_day"]
    near = sa.and_(paid["customer"] == customers["customer"], first < day + window, until > day - window)
    totals = sql.step(
        "spend",
        f"Spend in the {window} days before a snapshot, and in two parts of the {window} from it on.",
        Stage.FEATURES,
        rows_from(customers.table.join(paid.table, near), grouped_by=2),
        customer=customers["customer"],
        snapshot_day=day,
    )

    def total(column: str, start: int, end: int) -> Expr:
        days = _least(until, day + end) - _greatest(first, day + start)
        return func.coalesce(totals.add(column, func.sum(when(days > 0, days * paid["per_day"]))), 0)

    has_passed = day + window <= sql.day(max(dates) + dt.timedelta(horizon))
    parts = {
        BEFORE: total(BEFORE, -window, 0),
        IN_HORIZON: total(IN_HORIZON, 0, split),
        AFTER_HORIZON: when(has_passed, total(AFTER_HORIZON, split, window)),
    }
    return builder.beside(totals, parts)


def _purchases(rows: Rows, before: int, after: int) -> Step:
    day = rows.day(rows.source.time or "")
    step = rows.sql.step(
        f"{rows.name}_spend",
        f"{rows.name}: each customer's amount of a day, less refunds.",
        Stage.SOURCES,
        rows.select(*rows.sql.near_the_dates(day, before, after), grouped_by=3),
        customer=rows.customer,
        first_day=day,
        until_day=day + 1,
    )
    step.add("per_day", func.sum(rows.value(rows.source.amount or "")))
    return step


def _paid_periods(rows: Rows, settings: Settings) -> Step:
    step = periods(rows)
    if name := settings.cancellations:
        step = _until_cancelled(step, Rows(rows.sql, name, settings.sources[name]))
    start, end, amount = step["start_day"], step["end_day"], step["amount"]
    next_start = func.lead(start).over(partition_by=step["customer"], order_by=[start, end, amount])
    return rows.sql.step(
        f"{rows.name}_spend",
        f"{rows.name}: the days that each covers, and its amount per day. A day of renewal counts once.",
        Stage.SOURCES,
        rows_from(step.table),
        customer=step["customer"],
        first_day=start,
        until_day=end + when(next_start == end, 0, 1),
        per_day=amount / (period_in_name(rows.source) or rows.source.term_days),
    )


def period_in_name(source: Source) -> float | None:
    """The days that the amount pays for, if its name says: a yearly contract is often stored with its MRR."""
    words = set(readable(source.amount or "").lower().split())
    return next((days for days, names in _PERIOD_NAMES.items() if words & names), None)


def _until_cancelled(step: Step, cancellations: Rows) -> Step:
    cancelled = days_with_rows(cancellations, "cancelled", "The days of each customer's cancellations.")
    day, start, end = cancelled["day_number"], step["start_day"], step["end_day"]
    cuts = sa.and_(cancelled["customer"] == step["customer"], day >= start, day < end)
    keys = {name: step[name] for name in step.columns if name != "end_day"}
    return cancellations.sql.step(
        "uncancelled",
        "A cancellation ends the subscriptions that are running.",
        Stage.SOURCES,
        rows_from(step.table.outerjoin(cancelled.table, cuts), grouped_by=len(keys)),
        **keys,
        end_day=func.min(func.coalesce(day, end)),
    )


def _least(one: Expr, other: Expr) -> Expr:
    return when(one < other, one, other)


def _greatest(one: Expr, other: Expr) -> Expr:
    return when(one > other, one, other)
