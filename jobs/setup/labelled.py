"""Projects on a table that already has a label: one row per customer, or per customer and date."""

from collections import Counter
from typing import Any

from churn_models.data.frames import is_numeric

from ..errors import DataRefused, UsageError
from ..snapshot.labels import MOST_VALUES_SHOWN, is_treated, meaning
from ..sources.rows import date_sql
from ..warehouse.connection import Warehouse
from .plan import Plan, Request, lag_settings
from .project_files import render_queries
from .source_table import SourceTable

DEFAULT_HORIZON_DAYS = 30


def plan_labelled(warehouse: Warehouse, request: Request) -> Plan:
    table = SourceTable(warehouse, request.table, request.where)
    customer, label = table.id_column(request.id), table.column("--label", request.label or "")
    notes: list[str] = []
    data: dict[str, Any] = {"id": customer, "label": label}
    data["positive"] = _positive(table, label, request.positive, notes)
    if request.treatment is not None:
        data["treatment"] = _treatment(table, request.treatment, notes)
    if request.date is None:
        _note_repeats(table, customer, "", "If it has a row per customer and date, give --date.", notes)
        if request.horizon_days:
            data["horizon_days"] = request.horizon_days
        return Plan(queries=render_queries("table", table=table.sql), settings={"data": data}, notes=notes)

    date = table.column("--date", request.date)
    kind = table.time_type("--date", date)
    day = date_sql(warehouse.dialect, table.reference(date), "date" if table.is_bare_date(date) else kind)
    days = table.days(day)
    if not days:
        raise DataRefused(f"--date: {date!r} is empty in every row. Name the column that dates each row.")
    newest_day = f"{day} = {table.warehouse.dialect.date_literal(days[-1])}"
    _note_repeats(table, customer, newest_day, "Make sql/snapshot.sql return each once.", notes)
    data |= {"date": date, "horizon_days": request.horizon_days or DEFAULT_HORIZON_DAYS}
    if request.horizon_days is None:
        notes.append(
            f"The label is taken to mean churn within {DEFAULT_HORIZON_DAYS} days of the row's date. "
            "If it looks further ahead, correct data.horizon_days."
        )
    afterwards = [label, *filter(None, [data.get("treatment")])]
    columns = {column: table.reference(column) for column in table.columns if column not in afterwards}
    if is_numeric(table.sample(date).type):
        columns[date] = f"{day} AS {warehouse.quote(date)}"
    names = {"id": table.reference(customer), "label": table.reference(label), "table": table.sql}
    lists = {"columns": list(columns.values()), "afterwards": list(map(table.reference, afterwards))}
    queries = render_queries("snapshots", **names, **lists, day=day)
    settings = {"data": data, **lag_settings(days)}
    return Plan(queries=queries, settings=settings, notes=notes, newest=days[-1])


def _positive(table: SourceTable, label: str, wanted: str | None, notes: list[str]) -> str:
    """The value that means churn, as the table spells it."""
    counts = [(value, rows) for value, rows in table.counts(label, 1000) if meaning(value) is not None]
    if not counts:
        raise DataRefused(f"--label: {label!r} is empty in every row. Training needs known outcomes.")
    held = ", ".join(f"{value[:40]!r} ({rows:,} rows)" for value, rows in counts[:MOST_VALUES_SHOWN])
    if len(counts) > MOST_VALUES_SHOWN:
        held = "many different values"  # not a label, so they may be personal

    matches = [value for value, _ in counts if meaning(value) == meaning(wanted or "true")]
    if not matches:
        problem = "Which value means churn?" if wanted is None else f"No row has the label {wanted!r}."
        raise UsageError(f"{problem} {label!r} holds {held}. Give one of them to --positive.")
    if len({meaning(value) for value, _ in counts}) != 2:
        notes.append(f"{label!r} holds {held}, but training needs two. Map them in sql/training.sql.")
    return matches[0]


def _treatment(table: SourceTable, wanted: str, notes: list[str]) -> str:
    column, arms = table.column("--treatment", wanted), Counter[bool | None]()
    for value, rows in table.counts(column, 1000):
        arms[is_treated(value, column)] += rows
    held = f"{arms[True]:,} treated and {arms[False]:,} control rows"
    if not (arms[True] and arms[False]):
        raise DataRefused(f"--treatment: {column!r} has {held}. An experiment needs both.")
    notes.append(f"{column!r} has {held}. Risk is learned from the untreated, and uplift from both.")
    return column


def _note_repeats(table: SourceTable, customer: str, where: str, remedy: str, notes: list[str]) -> None:
    sql = table.reference(customer)
    rows, customers = table.figures(f"COUNT({sql})", f"COUNT(DISTINCT {sql})", where=where)
    if rows > customers:
        notes.append(f"{customer!r} repeats: {rows:,} rows to score for {customers:,} customers. {remedy}")
