"""Features of a table of events. Rows are first reduced to one per customer and day, so time is linear in them."""

from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import func

from churn_models.data.words import moment_of

from .event_columns import add_categories, add_keys, add_numbers
from .rhythm import add_rhythm
from .rows import TIME_TYPES
from .statement import Expr, Stage, when
from .timeline import Catalog, Timeline
from .totals import RECENT, Measure, add_amounts, add_pace, add_totals, damped
from .wording import VALUE, words_of


def event_features(catalog: Catalog) -> None:
    rows, source = catalog.rows, catalog.rows.source
    day, is_activity = rows.day(source.time or ""), rows.is_activity()
    days = _daily(catalog, rows.name, day)
    count = func.count() if is_activity is None else func.count(when(is_activity, 1))
    events = days.measure("events", rows.sql.number(count))
    is_active = days.rows.add("is_active", rows.sql.number(when(count > 0, 1, 0)))
    active = days.carry("is_active", is_active)
    is_last = sa.and_(active == 1, days.is_newest("next_active_day", apart=is_active))

    tenure = add_rhythm(catalog, days, is_active, is_last)
    many, counted = catalog.nouns.many, catalog.nouns.counted
    on_days = f"{'bought' if catalog.nouns.are_purchases else many} on {VALUE}"
    active_days = Measure("active_days", f"days with {many}", "days", "activity", on_days)
    add_totals(catalog, days, active_days, active, tenure)
    add_pace(catalog, days, active_days, active, tenure)
    every_event = Measure("events", counted, counted, "activity")
    total = add_totals(catalog, days, every_event, events, tenure)
    add_pace(catalog, days, every_event, damped(days, "events"), tenure, is_damped=True)
    per_day = rows.sql.ratio(total, days.sum("active_days", active))
    said = f"{VALUE} on an average active day"
    catalog.add("events_per_day", f"{counted} per active day", counted, per_day, "day's size", said)
    if source.amount:
        add_amounts(catalog, days, active, is_last, total, tenure)

    # A row with a later timestamp is written to again. Its other columns count from that moment.
    later = [column for column in source.columns if source.types[column] in TIME_TYPES]
    timelines = {
        column: _later(catalog, column, day, days)
        for column in dict.fromkeys(filter(None, [*later, source.known_at]))
    }
    if source.known_at:
        days, day = timelines[source.known_at], _not_before(rows.real_day(source.known_at), day)
    looked_up = {column for join in source.joins for column in join.columns}
    for column in source.columns:
        earlier = len(catalog.features)
        if source.types[column] in ("number", "boolean"):
            add_numbers(catalog, days, column)
        elif source.types[column] == "text":
            add_categories(catalog, days, column)
        elif source.types[column] == "key":
            add_keys(catalog, days, column, day)
        if column in looked_up:  # its table holds today's value, even for old events
            added = list(catalog.features.values())[earlier:]
            catalog.features |= {one.name: replace(one, is_overwritable=True) for one in added}


def _daily(catalog: Catalog, name: str, day: Expr) -> Timeline:
    rows = catalog.rows
    step = rows.sql.step(
        f"{name}_days",
        f"{rows.name}: one row per customer and day.",
        Stage.SOURCES,
        rows.select(*rows.sql.near_the_dates(day), grouped_by=2),
        customer=rows.customer,
        day_number=day,
    )
    return catalog.timeline(name, step)


def _not_before(later: Expr, day: Expr) -> Expr:
    return when(later < day, day, later)


def _later(catalog: Catalog, column: str, day: Expr, days: Timeline) -> Timeline:
    """A later timestamp, such as closed_at. Until it has passed, the row is open."""
    rows, add = catalog.rows, catalog.add
    moment = _not_before(rows.real_day(column), day)
    passed = _daily(catalog, f"{rows.name}_{column}", moment)
    count = passed.measure("row_count", rows.sql.number(func.count()))
    waited = passed.measure("waited", rows.sql.number(func.sum(moment - day)))
    every, done = days.measure("row_count", rows.sql.number(func.count())), passed.sum("row_count", count)
    many, stage = catalog.nouns.many, moment_of(words_of(column))
    is_verb = stage.endswith("ed")  # closed, and not delivery
    reached, waiting = (stage, f"not {stage} yet") if is_verb else (f"with {stage}", f"with no {stage} yet")
    still_open = days.sum("row_count", every) - done
    add(f"before_{column}", f"{many} {waiting}", many, still_open, f"before {column}", f"{VALUE} {waiting}")
    lately, count = f"{reached} in the last {RECENT} days", passed.sum("row_count", count, RECENT)
    add(f"{column}_{RECENT}d", f"{many} {lately}", many, count, "activity", f"{VALUE} {lately}")
    wait, said = (
        rows.sql.ratio(passed.sum("waited", waited), done),
        f"{many} usually take {VALUE} until {stage}",
    )
    add(f"days_to_{column}", f"usual days until {stage}, for {many}", "days", wait, f"until {column}", said)
    return passed
