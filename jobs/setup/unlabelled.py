"""Projects on a table with no label yet, where the SQL derives one from events or from subscriptions."""

import datetime as dt
import math
from typing import Any

from churn_models.data.frames import normalise

from ..errors import DataRefused, UsageError
from .plan import Plan, Request, lag_settings
from .source_table import SourceTable

DEFAULT_SILENCE_DAYS = 90
DEFAULT_NOTICE_DAYS = 30
DATE, LABEL = "snapshot_date", "churned"  # as the templates name them


def plan_events(table: SourceTable, request: Request) -> Plan:
    day = table.date("--event-time", table.column("--event-time", request.event_time or ""))
    horizon = request.horizon_days or DEFAULT_SILENCE_DAYS
    meaning = (
        f"Churn is {horizon} days with no event (--horizon-days). Customers seen within as many are scored."
    )
    return _plan("events", table, request, horizon, table.days(day), meaning, {"day": day})


def plan_subscriptions(table: SourceTable, request: Request) -> Plan:
    bounds = {"--start": request.start or "", "--end": request.end or ""}
    start, end = (table.date(option, table.column(option, name)) for option, name in bounds.items())
    features = dict.fromkeys(table.column("--feature", name) for name in request.features)
    if {normalise(name) for name in features} & {
        normalise(request.id),
        normalise(request.end or ""),
        DATE,
        LABEL,
    }:
        raise UsageError(f"--feature cannot be the id, the end date, or a column named {DATE} or {LABEL}.")
    horizon = request.horizon_days or DEFAULT_NOTICE_DAYS
    meaning = (
        f"Churn is a customer's last running subscription ending within {horizon} days (--horizon-days). "
        "The data is taken to end at the newest start (sql/freshness.sql)."
    )
    values = {"start": start, "end": end, "features": [table.warehouse.quote(name) for name in features]}
    return _plan("subscriptions", table, request, horizon, table.days(start), meaning, values)


def _plan(
    templates: str,
    table: SourceTable,
    request: Request,
    horizon: int,
    days: list[dt.date],
    meaning: str,
    values: dict[str, Any],
) -> Plan:
    if not days:
        raise DataRefused(f"No row of {table.name} has a date. Check the column that you named.")
    customer = table.column("--id", request.id)
    amount = request.amount and table.number("--amount", table.column("--amount", request.amount))
    step = min(max(horizon, 7), 30)
    notes = [meaning]
    # A horizon to learn from, one as a gap, and one for the validation labels.
    if (span := (days[-1] - days[0]).days) < 3 * horizon:
        notes.append(
            f"{table.name} spans {span} days, and training needs about {3 * horizon}. "
            "Load more history, or give a shorter --horizon-days."
        )
    shared = {
        "id": table.warehouse.quote(customer),
        "amount": amount,
        "horizon": horizon,
        "step": step,
        "snapshots": max(12, math.ceil(3 * horizon / step)),
    }
    data = {"id": customer, "label": LABEL, "date": DATE, "horizon_days": horizon}
    settings = {"data": data, **lag_settings(days)}
    return Plan(templates=templates, values=values | shared, settings=settings, notes=notes, newest=days[-1])
