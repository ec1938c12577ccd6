"""Who was contacted recently: by sql/contacts.sql if there is one, and else by our own live flags."""

import datetime as dt
from collections.abc import Iterable, Iterator

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from churn_models.frames import column_at, stack
from churn_models.values import as_dates

from ..errors import UsageError
from ..nights import chosen_on, published_from
from ..project import Project
from ..snapshot.ids import ARROW_TYPES, as_ids
from ..warehouse.queries import Query


def load_ids(
    project: Project, database: duckdb.DuckDBPyConnection, name: str, batches: Iterable[pa.Table]
) -> None:
    """Make a table in the scratch database from the first column of each batch."""
    id_type = project.tables.id_type
    database.from_arrow(pa.table({"customer_id": pa.array([], ARROW_TYPES[id_type])})).create(name)
    for batch in batches:
        ids = as_ids(column_at(batch, 0), id_type).drop_null()
        database.from_arrow(pa.table({"customer_id": ids})).insert_into(name)


def recently_contacted(project: Project, date: dt.date) -> Iterator[pa.Table]:
    """In the cooldown days before `date`. Its own flags never count, so that a re-run gives the same ones."""
    settings, tables = project.settings.retention, project.tables
    if not settings.cooldown_days:
        return
    first = date - dt.timedelta(settings.cooldown_days)
    if query := project.optional_query("contacts"):
        yield from _real_contacts(project, query, first, date)
        return
    since, replaced = max(first, settings.campaign_start or first), tables.replaced_flags
    if dates := [
        night.score_date for night in published_from(project, since) if night.live and night.score_date < date
    ]:
        yield from project.warehouse.stream_select(chosen_on(project, dates))
    yield from project.warehouse.stream_select(
        sa.select(replaced.c.customer_id).where(replaced.c.flagged_on >= since, replaced.c.flagged_on < date)
    )


def _real_contacts(project: Project, query: Query, first: dt.date, date: dt.date) -> Iterator[pa.Table]:
    id_type, own_flags = project.tables.id_type, project.warehouse.stream_select(chosen_on(project, [date]))
    flagged_today = as_ids(column_at(stack(list(own_flags)), 0), id_type)
    for batch in project.warehouse.stream(query, id_column=project.settings.data.id, score_date=date):
        ids = as_ids(column_at(batch, 0), id_type)
        days = as_dates(column_at(batch, 1)) if batch.num_columns > 1 else None
        if days is None or days.null_count + ids.null_count > batch[0].null_count + batch[1].null_count:
            raise UsageError(
                f"{query.name} must return the customer's {id_type} id, and then the date of the contact."
            )
        recent = pc.and_(pc.greater_equal(days, first), pc.less_equal(days, date))
        yield batch.filter(pc.and_not(recent, pc.and_(pc.equal(days, date), pc.is_in(ids, flagged_today))))
