"""Features that are a column's own value: today's, or the version that held on the snapshot date."""

import sqlalchemy as sa
from sqlalchemy import func

from churn_models.data.words import moment_of, readable

from ..errors import UsageError
from .rows import TIME_TYPES
from .statement import (
    MAX_NAME_BYTES,
    Expr,
    Stage,
    raw,
    raw_table,
    rows_from,
    select_text,
    slug,
    text_of,
    when,
)
from .timeline import Catalog
from .wording import VALUE, words_of


def add_column(catalog: Catalog, column: str, value: Expr, *, overwritable: bool) -> None:
    source, unit, label = catalog.rows.source, "", words_of(column)
    name, description = source.prefix + column, f"{column} in {catalog.rows.name}"
    if source.types[column] in TIME_TYPES:
        snapshot_day = catalog.population["snapshot_day"]
        value = when(value < snapshot_day, snapshot_day - value)  # unknown until it has passed
        name, description, unit = slug(f"{source.prefix}days_since_{column}"), f"days since {column}", "days"
        label = f"days since {moment_of(label)}"
    name = name if len(name.encode()) <= MAX_NAME_BYTES else slug(name)
    catalog.add_as(name, description, unit, value, label=label, overwritable=overwritable)


def attribute_features(catalog: Catalog) -> None:
    rows = catalog.rows
    step = rows.sql.step(
        f"{rows.name}_now",
        f"{rows.name}: one row per customer, as it is today.",
        Stage.FEATURES,
        rows.select(grouped_by=1),
        customer=rows.customer,
    )
    catalog.steps.append(step)
    for column in rows.source.columns:
        add_column(
            catalog, column, step.add(f"{column}_value", func.max(rows.value(column))), overwritable=True
        )


def version_features(catalog: Catalog) -> None:
    rows, source = catalog.rows, catalog.rows.source
    step = rows.sql.step(
        f"{rows.name}_versions",
        f"{rows.name}: one row per version.",
        Stage.SOURCES,
        rows.select(),
        customer=rows.customer,
        day_number=rows.day(source.valid_from or ""),
        moment=rows.column(source.valid_from or ""),
    )
    line = catalog.timeline(rows.name, step)
    values = {column: step.add(f"{column}_value", rows.value(column)) for column in source.columns}
    holds = line.is_newest("next_day", step["moment"], *values.values())
    if source.valid_to:
        end = line.measure("end_day", rows.real_day(source.valid_to))
        # Some tables end a version on the day before the next one begins.
        holds = sa.and_(holds, sa.or_(end.is_(None), end >= line.snapshot_day - 1))
    for column, value in values.items():
        held = func.max(when(holds, line.carry(f"{column}_value", value)))
        add_column(catalog, column, line.total(f"{column}_value", held), overwritable=False)
    since = line.total("newest", func.min(line.days_ago))
    changed = f"{words_of(rows.name)} changed"
    sentence = f"{changed} {VALUE} ago"
    catalog.add(f"days_since_{rows.name}_changed", f"days since {changed}", "days", since, "change", sentence)


def own_features(catalog: Catalog) -> None:
    """The user's aggregates, over the source's own columns and days_ago."""
    rows, source, population = catalog.rows, catalog.rows.source, catalog.population
    if not source.features:
        return
    snapshot_day, day = population["snapshot_day"], rows.day(source.dated_by or "")
    columns = [
        "t.*",
        *(text_of(rows.column(name)) for join in source.joins for name in join.columns),
        f"{text_of(rows.customer)} AS row_customer",
        f"{text_of(day)} AS row_day",
    ]
    dated = raw_table(f"({select_text(rows.select(), columns)}) AS r")
    is_seen = sa.and_(raw("r.row_customer") == population["customer"], raw("r.row_day") < snapshot_day)
    columns = [
        "r.*",
        f"{text_of(snapshot_day)} AS row_snapshot",
        f"{text_of(snapshot_day)} - r.row_day AS days_ago",
    ]
    seen = select_text(rows_from(dated.join(population.table, is_seen)), columns)
    step = rows.sql.step(
        f"{rows.name}_own",
        f"{rows.name}: your own features, over the rows before each snapshot.",
        Stage.FEATURES,
        rows_from(raw_table(f"({seen}) AS t"), grouped_by=2),
        customer=raw("t.row_customer"),
        snapshot_day=raw("t.row_snapshot"),
    )
    catalog.steps.append(step)
    for name, own in source.features.items():
        if name in catalog.features:
            raise UsageError(f"{rows.name} already gives a feature {name!r}. Give your own another name.")
        value = step.add(f"{name}_value", raw(f"({own.sql}\n    )"))
        catalog.add_as(name, own.description or readable(name), own.unit, value)
