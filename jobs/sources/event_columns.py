"""Features of the other columns in a table of events: numbers, categories and keys."""

from sqlalchemy import func

from churn_models.data.words import literal, singular

from .statement import Expr, Stage, spell, when
from .timeline import Catalog, Timeline
from .totals import RECENT
from .wording import CHANGE, IF_ZERO, NUMBER, VALUE, either, things_of, words_of


def add_numbers(catalog: Catalog, days: Timeline, column: str) -> None:
    rows, add, ratio, value = catalog.rows, catalog.add, catalog.rows.sql.ratio, catalog.rows.value(column)
    total = days.measure(f"{column}_sum", rows.sql.number(func.sum(value)))
    count = days.measure(f"{column}_count", rows.sql.number(func.count(value)))
    what, many = words_of(column).removesuffix(" flag"), catalog.nouns.counted
    is_flag = rows.source.types[column] == "boolean"
    for window in (30, RECENT):
        summed, lately = days.sum(column, total, window), f"in the last {window} days"
        if is_flag:
            marked = f"marked '{what}' {lately}"
            add(f"{column}_{window}d", f"{many} {marked}", many, summed, column, f"{VALUE} {marked}")
        else:
            topic = "activity" if catalog.nouns.are_purchases else f"total {column}"
            text = f"total {what} of {many} {lately}"
            label = f"total {what} {lately}" if catalog.decides_churn else text
            add(f"{column}_{window}d", text, "", summed, topic, label=label)
    mean = ratio(days.sum(column, total), days.sum(f"{column}_count", count))
    recent = ratio(days.sum(column, total, 30), days.sum(f"{column}_count", count, 30))
    text, unit = (
        (f"share of {many} marked '{what}'", "share") if is_flag else (f"average {what} of {many}", "")
    )
    label = text if is_flag else f"{what} per {singular(many)}"
    add(f"{column}_mean", text, unit, mean, column, label=label)
    moved = either(f"{label} is <down/up> by {CHANGE} in the last 30 days", 0)
    add(
        f"{column}_change", f"{text} in the last 30 days, less its usual", unit, recent - mean, column, *moved
    )
    last = days.total(f"{column}_last", func.max(when(days.is_newest("next_day"), ratio(total, count))))
    add(f"{column}_last", f"{text} on the last active day", unit, last, column, label=f"latest {label}")


def add_categories(catalog: Catalog, days: Timeline, column: str) -> None:
    rows, value, what, many = (
        catalog.rows,
        catalog.rows.value(column),
        words_of(column),
        catalog.nouns.counted,
    )
    every = days.sum("row_count", days.measure("row_count", rows.sql.number(func.count())), 2 * RECENT)
    for level in rows.source.levels.get(column, ()):
        name = f"{column}_{level}"
        count = days.measure(
            f"{name}_count", rows.sql.number(func.count(when(value == rows.sql.text(level), 1)))
        )
        share, label = (
            rows.sql.ratio(days.sum(name, count, 2 * RECENT), every),
            f"share of {many} with {what} {level}",
        )
        having = f"recent {many} had {what} {literal(level)}"
        text, said = (
            f"{label} in the last {2 * RECENT} days",
            (f"{IF_ZERO}no {having}", f"{VALUE} of {having}"),
        )
        catalog.add(f"{name}_share", text, "share", share, column, *said, label=label)
    last = func.max(when(days.is_newest("next_day"), days.measure(f"{column}_value", func.max(value))))
    text, label = (
        f"{what} on the last day with {catalog.nouns.many}",
        f"{what} of the last {catalog.nouns.one}",
    )
    catalog.add(f"{column}_last", text, "", days.total(f"{column}_last", last), column, label=label)


def add_keys(catalog: Catalog, days: Timeline, column: str, day: Expr) -> None:
    """Counts of different values cannot be added up over days, so a window needs rows of its own."""
    rows, window = catalog.rows, min(max(catalog.horizon_days, 30), RECENT)
    value = spell(rows.sql.dialect.text_key, rows.column(column))
    count = days.measure(f"{column}_count", rows.sql.number(func.count(value.distinct())))
    per_day = days.total(f"{column}_per_day", func.avg(count))
    things = things_of(column)
    text, said = f"different {things} per day with {catalog.nouns.many}", f"{VALUE} on an average active day"
    catalog.add(
        f"{column}_per_day", text, things, per_day, "day's size", said, label=f"{things} per active day"
    )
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
    name, lately = f"{column}_distinct_{window}d", f"in the last {window} days"
    said = f"{{>1}}{NUMBER} different {things} {lately}"
    sentences = f"{catalog.silence}{IF_ZERO}no {catalog.nouns.many} {lately}", said, f"{VALUE} {lately}"
    catalog.add(
        name, f"different {things} {lately}", things, func.coalesce(different, 0), "activity", *sentences
    )
