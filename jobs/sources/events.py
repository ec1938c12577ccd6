"""Features of a table of events. Rows are first reduced to one per customer and day, so time is linear in them."""

import math

import sqlalchemy as sa
from sqlalchemy import func

from .rows import TIME_TYPES
from .statement import Expr, Stage, when
from .timeline import Catalog, Timeline

WINDOWS = (7, 30, 90, 180)
HALF_LIVES = (10, 30, 90, 270)
RECENT, YEAR = 90, 365


def event_features(catalog: Catalog) -> None:
    rows, source = catalog.rows, catalog.rows.source
    day, is_activity = rows.day(source.time or ""), rows.is_activity()
    days = _daily(catalog, rows.name, day)
    count = func.count() if is_activity is None else func.count(when(is_activity, 1))
    events = days.measure("events", rows.sql.number(count))
    is_active = days.rows.add("is_active", when(count > 0, 1, 0))
    active = days.carry("is_active", is_active)
    is_last = sa.and_(active == 1, days.is_newest("next_active_day", apart=is_active))

    tenure = _rhythm(catalog, days, is_active, is_last)
    _volume(catalog, days, "active_days", f"days with {rows.name}", "days", active, tenure)
    total = _volume(catalog, days, "events", f"rows in {rows.name}", "rows", events, tenure)
    per_day = rows.sql.ratio(total, days.sum("active_days", active))
    catalog.add("events_per_day", f"rows in {rows.name} per active day", "rows", per_day)
    if source.amount:
        _amounts(catalog, days, active, is_last, total, tenure)

    # A row with a later timestamp is written to again. Its other columns count from that moment.
    later = [column for column in source.columns if source.types[column] in TIME_TYPES]
    timelines = {
        column: _later(catalog, column, day, days)
        for column in dict.fromkeys(filter(None, [*later, source.known_at]))
    }
    if source.known_at:
        days, day = timelines[source.known_at], _not_before(rows.real_day(source.known_at), day)
    for column in source.columns:
        if source.types[column] in ("number", "boolean"):
            _numbers(catalog, days, column)
        elif source.types[column] == "text":
            _categories(catalog, days, column)
        elif source.types[column] == "key":
            _keys(catalog, days, column, day)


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


def _rhythm(catalog: Catalog, days: Timeline, is_active: Expr, is_last: Expr) -> Expr:
    """Recency, and the gaps between active days. Returns the tenure."""
    add, name, ratio, horizon = catalog.add, catalog.rows.name, catalog.rows.sql.ratio, catalog.horizon_days
    active, ago = days.carry("is_active", is_active), days.days_ago
    previous = func.lag(days.day).over(partition_by=[days.customer, is_active], order_by=days.day)
    gap = days.carry("gap", when(is_active == 1, catalog.rows.sql.number(days.day - previous)))
    recency = days.total("recency", func.min(when(active == 1, ago)))
    tenure = days.total("tenure", func.max(when(active == 1, ago)))
    usual, longest = days.total("mean_gap", func.avg(gap)), days.total("longest_gap", func.max(gap))
    variance = days.total("mean_squared_gap", func.avg(gap * gap)) - usual * usual
    recent = days.total("recent_gap", func.avg(when(ago <= 2 * RECENT, gap)))
    silent = days.sum("silent_days", when(gap > horizon, gap - horizon))

    add("recency_days", f"days since the last of {name}", "days", recency)
    add("tenure_days", f"days since the first of {name}", "days", tenure)
    add("usual_gap_days", f"usual days between {name}", "days", usual)
    add("recent_gap_days", f"usual days between {name} in the last {2 * RECENT} days", "days", recent)
    add("longest_gap_days", f"longest gap between {name}", "days", longest)
    last = days.total("last_gap", func.max(when(is_last, gap)))
    add("last_gap_days", f"days between the last two days with {name}", "days", last)
    add(
        "recency_vs_usual_gap",
        f"days since the last of {name}, in usual gaps",
        "ratio",
        ratio(recency, usual),
    )
    text = f"days since the last of {name}, against the longest gap"
    add("recency_vs_longest_gap", text, "ratio", ratio(recency, longest))
    spread = ratio(func.sqrt(when(variance < 1e-6, 0, variance)), usual)
    add("gap_irregularity", f"how much the gaps between {name} vary, against their mean", "ratio", spread)
    text = f"share of past days that began {horizon} days with no {name}"
    add("silent_share", text, "share", ratio(silent, tenure))
    for reach in (max(horizon // 4, 1), horizon):
        # Each active day covers the days after it, so that a burst of visits counts little more than one.
        following = days.carry("days_to_next", days.following(apart=is_active) - days.day)
        until = when(following < ago, following, ago)
        covered = when(active == 1, when(until < reach, until, reach))
        for half_life in (2 * horizon, 6 * horizon):
            recent = _decayed(catalog, days, f"covered{reach}", covered, half_life)
            every = _decayed(catalog, days, "days", when(active == 1, until), half_life)
            text = (
                f"share of days within {reach} days after one of {name}, counting half after {half_life} days"
            )
            add(f"covered_{reach}d_decayed_{half_life}d", text, "share", ratio(recent, every + horizon))
    year_ago = days.sum("active_a_year_ago", when(ago > YEAR - horizon, active), YEAR)
    text = f"days with {name} in the coming {horizon} days, a year ago"
    add("active_days_a_year_ago", text, "days", when(tenure > YEAR - horizon, year_ago))
    return tenure


def _volume(
    catalog: Catalog, days: Timeline, name: str, what: str, unit: str, value: Expr, tenure: Expr
) -> Expr:
    """Windows, trends and decay. Returns the total."""
    add, ratio, total = catalog.add, catalog.rows.sql.ratio, days.sum(name, value)
    for window in WINDOWS:
        add(f"{name}_{window}d", f"{what} in the last {window} days", unit, days.sum(name, value, window))
    add(name if name == "active_days" else f"{name}_total", f"{what} in all", unit, total)
    # A month is added, so that one visit yesterday is not a rate of thirty a month.
    add(f"{name}_per_month", f"{what} per 30 days since the first", unit, ratio(30 * total, tenure + 30))
    for window in (30, RECENT):
        recent, both = days.sum(name, value, window), days.sum(name, value, 2 * window)
        text = f"{what} in the last {window} days"
        add(f"{name}_trend_{window}d", f"{text}, less the {window} days before", unit, 2 * recent - both)
        usual = total * when(tenure < window, tenure, window)
        add(
            f"{name}_vs_usual_{window}d", f"{text}, against the usual", "ratio", ratio(recent * tenure, usual)
        )
    for half_life in HALF_LIVES:
        decayed = _decayed(catalog, days, name, value, half_life)
        add(f"{name}_decayed_{half_life}d", f"{what}, counting half after {half_life} days", unit, decayed)
    return total


def _decayed(catalog: Catalog, days: Timeline, name: str, value: Expr, half_life: int) -> Expr:
    weight = func.exp(catalog.rows.sql.number(days.days_ago) * round(-math.log(2) / half_life, 6))
    # Older days weigh next to nothing, and PostgreSQL fails where a weight underflows.
    return days.sum(f"{name}_decay{half_life}", value * weight, 10 * half_life)


def _amounts(
    catalog: Catalog, days: Timeline, active: Expr, is_last: Expr, events: Expr, tenure: Expr
) -> None:
    rows, add, ratio, column = catalog.rows, catalog.add, catalog.rows.sql.ratio, catalog.rows.source.amount
    amount = rows.value(column or "")
    spend = days.measure("spend", func.sum(when(amount > 0, amount, 0)))
    total = _volume(catalog, days, "spend", f"{column}", "amount", spend, tenure)
    per_day, last = ratio(total, days.sum("active_days", active)), func.max(when(is_last, spend))
    add("spend_per_event", f"{column} per row", "amount", ratio(total, events))
    add("spend_per_day", f"{column} per active day", "amount", per_day)
    add("spend_last_day", f"{column} on the last active day", "amount", days.total("last_spend", last))
    add("spend_best_day", f"highest {column} in one day", "amount", days.total("top_spend", func.max(spend)))

    refund = days.measure("refund", func.sum(when(amount < 0, -amount, 0)))
    refund_days = days.sum("refund_days", when(refund > 0, 1), RECENT)
    add(f"refund_days_{RECENT}d", f"days with a refund in the last {RECENT} days", "days", refund_days)
    refunded = days.sum("refund", refund, RECENT)
    add(f"refunded_{RECENT}d", f"{column} refunded in the last {RECENT} days", "amount", refunded)
    add("refunded_share", f"share of {column} refunded", "share", ratio(days.sum("refund", refund), total))
    since = days.total("refund_recency", func.min(when(refund > 0, days.days_ago)))
    add("refund_recency_days", "days since the last refund", "days", since)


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
    add(f"before_{column}", f"{rows.name} with no {column} yet", "rows", days.sum("row_count", every) - done)
    text = f"{rows.name} with {column} in the last {RECENT} days"
    add(f"{column}_{RECENT}d", text, "rows", passed.sum("row_count", count, RECENT))
    add(
        f"days_to_{column}",
        f"usual days until {column}",
        "days",
        rows.sql.ratio(passed.sum("waited", waited), done),
    )
    return passed


def _numbers(catalog: Catalog, days: Timeline, column: str) -> None:
    rows, add, ratio, value = catalog.rows, catalog.add, catalog.rows.sql.ratio, catalog.rows.value(column)
    total = days.measure(f"{column}_sum", rows.sql.number(func.sum(value)))
    count = days.measure(f"{column}_count", rows.sql.number(func.count(value)))
    for window in (30, RECENT):
        add(
            f"{column}_{window}d",
            f"total {column} in the last {window} days",
            "",
            days.sum(column, total, window),
        )
    mean = ratio(days.sum(column, total), days.sum(f"{column}_count", count))
    recent = ratio(days.sum(column, total, 30), days.sum(f"{column}_count", count, 30))
    add(f"{column}_mean", f"mean {column}", "", mean)
    add(f"{column}_change", f"mean {column} in the last 30 days, less its usual mean", "", recent - mean)
    last = days.total(f"{column}_last", func.max(when(days.is_newest("next_day"), ratio(total, count))))
    add(f"{column}_last", f"mean {column} on the last day with {rows.name}", "", last)


def _categories(catalog: Catalog, days: Timeline, column: str) -> None:
    rows, value = catalog.rows, catalog.rows.value(column)
    every = days.sum("row_count", days.measure("row_count", rows.sql.number(func.count())), 2 * RECENT)
    for level in rows.source.levels.get(column, ()):
        name = f"{column}_{level}"
        count = days.measure(
            f"{name}_count", rows.sql.number(func.count(when(value == rows.sql.text(level), 1)))
        )
        text = f"share of {rows.name} with {column} {level} in the last {2 * RECENT} days"
        catalog.add(f"{name}_share", text, "share", rows.sql.ratio(days.sum(name, count, 2 * RECENT), every))
    last = func.max(when(days.is_newest("next_day"), days.measure(f"{column}_value", func.max(value))))
    text = f"{column} on the last day with {rows.name}"
    catalog.add(f"{column}_last", text, "", days.total(f"{column}_last", last))


def _keys(catalog: Catalog, days: Timeline, column: str, day: Expr) -> None:
    """Counts of different values cannot be added up over days, so a window needs rows of its own."""
    rows, value, window = (
        catalog.rows,
        catalog.rows.column(column),
        min(max(catalog.horizon_days, 30), RECENT),
    )
    count = days.measure(f"{column}_count", rows.sql.number(func.count(value.distinct())))
    per_day = days.total(f"{column}_per_day", func.avg(count))
    catalog.add(f"{column}_per_day", f"different {column} values per day with {rows.name}", "values", per_day)
    step = rows.sql.step(
        f"{rows.name}_{column}_values",
        f"{rows.name}: each customer's different {column} values of a day.",
        Stage.SOURCES,
        rows.select(*rows.sql.near_the_dates(day, window)).distinct(),
        customer=rows.customer,
        day_number=day,
        item=value,
    )
    values = catalog.timeline(f"{rows.name}_{column}", step, window)
    different = values.total("different", func.count(values.carry("item", step["item"]).distinct()))
    text = f"different {column} values in the last {window} days"
    catalog.add(f"{column}_distinct_{window}d", text, "values", func.coalesce(different, 0))
