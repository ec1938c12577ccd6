"""Who was contacted recently: by sql/contacts.sql if there is one, and else by our own live flags."""

import datetime as dt
from collections.abc import Iterable, Iterator

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from churn_models.frames import column_at
from churn_models.values import as_dates

from ..errors import UsageError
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


def recently_contacted(project: Project, date: dt.date) -> Iterable[pa.Table]:
    """In the cooldown days before `date`. That date itself is left out, so a re-run gives the same flags."""
    settings = project.settings.retention
    if not settings.cooldown_days:
        return []
    first = date - dt.timedelta(settings.cooldown_days)
    if query := project.optional_query("contacts"):
        return _real_contacts(project, query, first, date)
    flags, published = project.tables.flags, project.tables.published
    since = max(first, settings.campaign_start or first)
    nights = sa.select(published.c.score_date).where(
        published.c.live, published.c.score_date >= since, published.c.score_date < date
    )
    # The control group cools down too, to stay the mirror image of the flagged.
    chosen = flags.c.status.in_(["flagged", "control"])
    dates = [night.score_date for night in project.warehouse.rows(nights)]
    select = sa.select(flags.c.customer_id).where(flags.c.score_date.in_(dates), chosen)
    return project.warehouse.stream_select(select) if dates else []


def _real_contacts(project: Project, query: Query, first: dt.date, date: dt.date) -> Iterator[pa.Table]:
    for batch in project.warehouse.stream(query, id_column=project.settings.data.id, score_date=date):
        days = as_dates(column_at(batch, 1)) if batch.num_columns > 1 else None
        if days is None or days.null_count > batch.column(1).null_count:
            raise UsageError(f"{query.name} must return the customer's id, and then the date of the contact.")
        yield batch.filter(pc.and_(pc.greater_equal(days, first), pc.less(days, date)))
