"""Finds out who really churned, for each published date whose horizon has passed."""

import datetime as dt
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from churn_models.frames import column_at
from churn_models.values import as_dates

from ..project import Project
from ..retention.campaign import Treatments
from ..snapshot.ids import read_ids
from ..snapshot.labels import LabelCensus, read_labels
from ..snapshot.source import newest_loaded, require_columns
from ..staging import scratch_database
from ..warehouse.queries import Query
from .effect import measure_effects, record_member_outcomes
from .performance import measure_performance

GRACE = dt.timedelta(14)  # how long to wait for labels that are late


def evaluate_matured(project: Project, tonight: dt.date, parent: Path) -> None:
    matured, known_through = _matured(project, tonight)
    if not matured:
        return
    treatments, own_query = Treatments(project), project.optional_query("outcomes")
    with scratch_database(parent) as (_, database):
        if own_query is None:
            days = {_label_date(project, night) for night in matured}
            _load(database, _labels(project, project.query("training"), days, as_of=known_through))
        for night in matured:
            day = None if own_query else _label_date(project, night)
            if own_query:
                _load(database, _labels(project, own_query, {None}, score_date=night.score_date))
            # Rows that disagree about a customer count as churn.
            outcomes = database.sql(
                "SELECT customer_id, bool_or(churned) AS churned FROM labels "
                "WHERE day IS NOT DISTINCT FROM ? GROUP BY customer_id",
                params=[day],
            ).to_arrow_table()
            overdue = known_through > night.score_date + dt.timedelta(night.horizon_days) + GRACE
            if outcomes.num_rows >= night.customers / 2 or overdue:
                _evaluate(project, night, outcomes, treatments)
    measure_effects(project)


def _matured(project: Project, tonight: dt.date) -> tuple[Sequence[Any], dt.date]:
    """Nights whose whole horizon lies within the data loaded so far, and the date that this data reaches."""
    published, models = project.tables.published, project.tables.models
    nights = project.warehouse.rows(
        sa.select(published, models.c.horizon_days, models.c.labels_through, models.c.threshold)
        .join(models, models.c.model_version == published.c.model_version)
        .where(
            sa.not_(published.c.evaluated),
            published.c.score_date <= tonight,
            models.c.horizon_days.is_not(None),
        )
        .order_by(published.c.score_date)
    )

    def closes(night: Any) -> dt.date:
        start: dt.date = night.data_date or night.score_date
        return start + dt.timedelta(night.horizon_days)

    if not any(closes(night) <= tonight for night in nights):
        return [], tonight
    known_through = min(tonight, newest_loaded(project, tonight) or nights[-1].data_date or project.today())
    nights = [night for night in nights if closes(night) <= known_through]
    if not (project.settings.data.date or project.optional_query("outcomes")):
        # An undated label says who has left by now, which fits a night only as its horizon ends.
        nights = [night for night in nights if project.today() <= closes(night) + GRACE]
    return nights, known_through


def _label_date(project: Project, night: Any) -> dt.date | None:
    return (night.data_date or night.score_date) if project.settings.data.date else None


def _labels(
    project: Project, query: Query, days: set[dt.date | None], **dates: dt.date
) -> Iterator[pa.Table]:
    """The known labels on the given days; {None} takes every row, as undated."""
    data = project.settings.data
    date_column = None if days == {None} else data.date
    named = {
        data.id: "data.id",
        data.label: "data.label",
        **({date_column: "data.date"} if date_column else {}),
    }
    census = LabelCensus(data)
    for batch in project.warehouse.stream(query, id_column=data.id, **dates):
        positions = require_columns(batch, query.name, named)
        census.add(column_at(batch, positions[data.label]))
        day = as_dates(column_at(batch, positions[date_column]) if date_column else pa.nulls(batch.num_rows))
        labels = pa.table(
            {
                "customer_id": read_ids(batch, positions[data.id], project.tables.id_type),
                "churned": read_labels(column_at(batch, positions[data.label]), data.positive),
                "day": day,
            }
        )
        usable = pc.and_(pc.is_valid(labels["customer_id"]), pc.is_valid(labels["churned"]))
        yield labels.filter(pc.and_(usable, pc.is_in(day, pa.array(days, pa.date32()))))
    if len(census.counts) > 1:  # on one date, nobody need have left
        census.verify()


def _load(database: duckdb.DuckDBPyConnection, batches: Iterable[pa.Table]) -> None:
    database.execute("DROP TABLE IF EXISTS labels")
    for number, batch in enumerate(batches):
        relation = database.from_arrow(batch)
        (relation.insert_into if number else relation.create)("labels")


def _evaluate(project: Project, night: Any, outcomes: pa.Table, treatments: Treatments) -> None:
    published = project.tables.published
    # A model that has seen these outcomes would only be marking its own homework.
    unseen = night.labels_through <= (night.data_date or night.score_date)
    writes = [measure_performance(project, night, outcomes, treatments)] if unseen else []
    writes.append(record_member_outcomes(project, night, outcomes))
    with project.warehouse.transaction() as connection:
        for write in writes:
            write(connection)
        connection.execute(
            published.update().where(published.c.score_date == night.score_date).values(evaluated=True)
        )
