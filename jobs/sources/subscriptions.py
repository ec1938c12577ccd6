"""A table of subscriptions: its rows cleaned, the breaks between them, and its features."""

import sqlalchemy as sa
from sqlalchemy import func

from .attributes import add_column
from .rows import Rows
from .statement import Expr, Stage, Step, rows_from, when
from .timeline import Catalog
from .wording import CHANGE, IF_ZERO, VALUE, either, words_of

OPEN = 1_000_000  # the end_day of a subscription with no end
YEAR = 365.25


def start_and_end(rows: Rows) -> tuple[Expr, Expr]:
    end = rows.source.end
    return rows.day(rows.source.start or ""), func.coalesce(rows.real_day(end), OPEN) if end else sa.literal(
        OPEN
    )


def never_paid(rows: Rows) -> Expr:
    """A checkout that was given up: free, and over by the next day."""
    start, end = start_and_end(rows)
    return sa.and_(_is_free(rows), end <= start + 1)


def _is_free(rows: Rows) -> Expr:
    amount = rows.source.amount
    return func.coalesce(rows.column(amount), 1) == 0 if amount else sa.literal(1) == 0


def periods(rows: Rows) -> Step:
    """Has customer, day_number, start_day, end_day, perhaps amount, and value_N for each column."""
    source, (start, end) = rows.source, start_and_end(rows)
    keys = {
        "customer": rows.customer,
        # A free one is seen a day later, when it is known not to be an abandoned checkout.
        "day_number": start + when(_is_free(rows), 1, 0) if source.amount else start,
        "start_day": start,
        **({"amount": rows.value(source.amount)} if source.amount else {}),
        **{f"value_{number}": rows.value(column) for number, column in enumerate(source.columns)},
    }
    return rows.sql.step(
        f"{rows.name}_periods",
        f"{rows.name}: one row per subscription. Rows that differ only in their end are one. {OPEN} is no end.",
        Stage.SOURCES,
        rows.select(end >= start, *[~never_paid(rows)] * bool(source.amount), grouped_by=len(keys)),
        **keys,
        end_day=func.max(end),
    )


def coverage(rows: Rows) -> Step:
    """Each subscription, with the day to which those so far reach, and the next start."""
    step = periods(rows)
    # Redshift has only frames of ROWS. The longest of a day comes first, so that the others see it.
    order = {"partition_by": step["customer"], "order_by": [step["start_day"], step["end_day"].desc()]}
    return rows.sql.step(
        f"{rows.name}_coverage",
        "How far a customer's subscriptions so far reach, and when the next one starts.",
        Stage.SOURCES,
        rows_from(step.table),
        customer=step["customer"],
        day_number=step["day_number"],
        end_day=step["end_day"],
        covered_until=func.max(step["end_day"]).over(**order, rows=(None, 0)),  # type: ignore[arg-type]
        next_start=func.lead(step["start_day"]).over(**order),  # type: ignore[arg-type]
    )


def subscription_features(catalog: Catalog) -> None:
    rows, source, add, step = catalog.rows, catalog.rows.source, catalog.add, periods(catalog.rows)
    line, many, one = catalog.timeline(rows.name, step), catalog.nouns.many, catalog.nouns.one
    values = [step[f"value_{number}"] for number in range(len(source.columns))]
    order = [step["start_day"], *[step["amount"]] * bool(source.amount), *values]
    is_newest = line.is_newest("next_day", *order)
    started = line.snapshot_day - line.carry("start_day", step["start_day"])
    end = line.carry("end_day", step["end_day"])
    ended = when(end < line.snapshot_day, line.snapshot_day - end)  # an end is unknown until it has passed
    tenure, age = line.total("tenure", func.max(started)), line.total("age", func.min(started))
    last_end = line.total("last_end", func.min(ended))
    running = line.sum("running", when(end >= line.snapshot_day, 1))

    add(
        "tenure_days",
        f"days since the first {one} started",
        "days",
        tenure,
        "tenure",
        f"customer for {VALUE}",
    )
    said = f"newest {one} started {VALUE} ago"
    add("days_since_last_start", f"days since the newest {one} started", "days", age, "started", said)
    said = f"last ended one of their {many} {VALUE} ago"
    add("days_since_last_end", f"days since one of the {many} ended", "days", last_end, "ended", said)
    total = line.sum("started", sa.literal(1))
    add("subscriptions_total", f"{many} in all", many, total, "count", f"{VALUE} so far")
    add("subscriptions_running", f"{many} running", many, running, "count", f"{VALUE} running")
    for days in (90, 365):
        for verb, ago in (("started", started), ("ended", ended)):
            count, lately = (
                line.sum(f"{verb}_{days}d", when(ago <= days, 1)),
                f"{verb} in the last {days} days",
            )
            add(f"{verb}_{days}d", f"{many} {lately}", many, count, verb, f"{VALUE} {lately}")

    # The row's own end may have been written after a cancellation, so renewals are counted from its start.
    for event, term in (("renewal", source.term_days), ("anniversary", YEAR)):
        due = func.floor(term * (func.floor(rows.sql.number(age - 1) / term) + 1) - age + 0.5)
        label, name = f"days to the next {event}", f"days_to_{event}"
        text = f"{label}, for a term of {term:.0f} days"
        today, later = f"{IF_ZERO}{one} {event} is due today", f"{{>0}}{one} {event} is due in {VALUE}"
        add(name, text, "days", due, event, today, later, label=label)

    if source.amount:
        amount, paid = line.carry("amount", step["amount"]), words_of(source.amount)
        previous = func.lag(step["amount"]).over(partition_by=line.customer, order_by=[line.day, *order])
        change = line.carry("amount_change", step["amount"] - previous)
        paying = line.total("paying", func.sum(when(end >= line.snapshot_day, amount)))
        # While a renewal is awaited, the amount is that of the newest subscription.
        current = func.coalesce(paying, line.total("newest_amount", func.max(when(is_newest, amount))))
        add("current_amount", f"{paid} now", "amount", current, "amount", f"{paid} is {VALUE}")
        usual = line.total("usual_amount", func.avg(amount))
        moved = either(f"{paid} is {CHANGE} <below/above> that of their average {one}", 0)
        add("amount_trend", f"{paid} now, less its usual value", "amount", current - usual, "amount", *moved)
        last = line.total("last_change", func.max(when(is_newest, change)))
        moved = either(f"{paid} went <down/up> by {CHANGE} with the newest {one}", 0)
        add("last_amount_change", f"change of {paid} at the newest start", "amount", last, "change", *moved)
        for kind, happened in (("upgrade", change > 0), ("downgrade", change < 0)):
            count, said = line.sum(f"{kind}s", when(happened, 1), 365), f"{VALUE} in the last year"
            add(f"{kind}s_365d", f"{kind}s in the last 365 days", f"{kind}s", count, kind, said)
            since, said = (
                line.total(f"last_{kind}", func.min(when(happened, started))),
                f"last {kind} {VALUE} ago",
            )
            add(f"days_since_{kind}", f"days since the last {kind}", "days", since, kind, said)

    for number, (column, value) in enumerate(zip(source.columns, values, strict=True)):
        newest = func.max(when(is_newest, line.carry(f"value_{number}", value)))
        add_column(catalog, column, line.total(f"value_{number}", newest), overwritable=True)
