"""Finds out who really churned, for each published date whose horizon has passed."""

import datetime as dt
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..project import Project
from ..retention.campaign import Treatments
from ..snapshot.labels import LabelReader, end_of_data, is_mature
from ..snapshot.scratch import open_scratch
from ..sources.calendar import LabelReach
from ..sources.queries import Queries
from ..store.records import Model, Night, Performance, Segment
from ..warehouse.types import IdType
from .effect import measure_effects
from .performance import SCORE_COLUMNS, measure_performance

LATE_LABEL_DAYS = 14  # how long to wait for labels that are late
LATE_ROW_DAYS = 90  # how long after its horizon a night's outcomes are corrected for rows that arrive late
# Rows that disagree about a customer count as churn.
_OUTCOMES = "SELECT customer_id, bool_or(churned) AS churned FROM labels WHERE day IS NOT DISTINCT FROM $day GROUP BY 1"


def measure_outcomes(project: Project, tonight: dt.date, folder: Path, *, look_ahead: bool = False) -> None:
    """With `look_ahead`, the data may reach further than any published night's did, as it does after a backfill."""
    store, reach = project.store, project.queries.label_reach(tonight)
    models, data_ends = _matured(project, tonight, reach, look_ahead)
    if not models:
        return
    horizons = {night: model.horizon_days or 0 for night, model in models.items()}
    treatments = Treatments(store.contacts)
    for night, outcomes in read_outcomes(project.queries, store.id_type, horizons, data_ends, folder):
        rows = reach.rows(night.score_date, horizons[night]) if reach else None
        _record(project, night, models[night], outcomes, treatments, rows)
    measure_effects(store.contacts)


def read_outcomes(
    queries: Queries, id_type: IdType, horizons: Mapping[Night, int], data_ends: dt.date, folder: Path
) -> Iterator[tuple[Night, pa.Table]]:
    """Each mature night's customer_id and churned, unless most of its labels may still be on the way."""
    has_own_query = queries.has("outcomes")
    by_date = bool(queries.settings.data.date) and not has_own_query
    with open_scratch(folder) as scratch:
        if horizons and not has_own_query:
            days = [night.snapshot_date for night in horizons] if by_date else None
            labels = scratch.table(_labels(queries, id_type, "training", days, as_of=data_ends))
        for night, horizon in horizons.items():
            if has_own_query:
                own = queries.with_horizon(horizon)  # the setting may have changed
                labels = scratch.table(_labels(own, id_type, "outcomes", None, score_date=night.score_date))
            day = night.snapshot_date if by_date else None
            outcomes = scratch.query(_OUTCOMES, labels=labels, day=day).arrow()
            is_overdue = (data_ends - night.score_date).days > horizon + LATE_LABEL_DAYS
            if outcomes.num_rows >= night.customers / 2 or is_overdue:
                yield night, outcomes


def _has_new_rows(night: Night, horizon: int, reach: LabelReach | None) -> bool:
    """Since its outcomes were measured. A row or two in a thousand is not worth a query."""
    if not reach or night.outcome_rows is None or night.pruned:
        return False
    if (reach.last - night.score_date).days > horizon + LATE_ROW_DAYS:
        return False
    return abs(reach.rows(night.score_date, horizon) - night.outcome_rows) > 0.002 * night.outcome_rows


def _matured(
    project: Project, tonight: dt.date, reach: LabelReach | None, look_ahead: bool
) -> tuple[dict[Night, Model], dt.date]:
    """Nights whose whole horizon lies within the data loaded so far, and the day on which that data ends."""
    nights = [night for night in project.store.nights.all() if night.score_date <= tonight]
    waiting = [night for night in nights if not night.evaluated or night.outcome_rows is not None]
    versions = {night.model_version for night in waiting}
    models = {version: project.store.registry.find(version) for version in versions}
    horizons = {
        night: horizon
        for night in waiting
        if (horizon := models[night.model_version].horizon_days)
        and (not night.evaluated or _has_new_rows(night, horizon, reach))
    }
    if not any(is_mature(night.snapshot_date, horizon, tonight) for night, horizon in horizons.items()):
        return {}, tonight
    newest_row = waiting[-1].data_date or project.today()
    if look_ahead and project.settings.data.date and not reach:
        newest_row = max([newest_row, *_newest_days(project.queries, project.store.id_type, tonight)])
    data_ends = reach.last if reach else end_of_data(project.queries, tonight, newest_row)
    # An undated label says who has left by now, which fits a night only as its horizon ends.
    is_undated = not (project.settings.data.date or project.queries.has("outcomes"))
    return {
        night: models[night.model_version]
        for night, horizon in horizons.items()
        if is_mature(night.snapshot_date, horizon, data_ends)
        and not (is_undated and (project.today() - night.snapshot_date).days > horizon + LATE_LABEL_DAYS)
    }, data_ends


def _newest_days(queries: Queries, id_type: IdType, today: dt.date) -> Iterator[dt.date]:
    """Of each batch of the training rows. As in a retrain, the last of them is where the data ends."""
    reader = LabelReader(queries.settings.data, id_type, queries["training"].name, dated=True)
    for batch in queries.stream("training", as_of=today):
        if day := pc.max(reader.read(batch).day).as_py():
            yield day


def _labels(
    queries: Queries, id_type: IdType, query: str, days: list[dt.date] | None, **dates: dt.date
) -> Iterator[pa.Table]:
    """The known labels on the given days, or else on every row."""
    reader = LabelReader(queries.settings.data, id_type, queries[query].name, dated=bool(days))
    known = pc.field("customer_id").is_valid() & pc.field("churned").is_valid()
    for batch in queries.stream(query, **dates):
        yield pa.table(reader.read(batch)._asdict()).filter(
            known & pc.field("day").isin(days) if days else known
        )
    if len(reader.counts) > 1:  # on one date, it may be that nobody left
        reader.verify()


def _record(
    project: Project, night: Night, model: Model, outcomes: pa.Table, treatments: Treatments, rows: int | None
) -> None:
    def with_outcomes(rows: pa.Table) -> pa.Table:
        places = pc.index_in(rows["customer_id"], outcomes["customer_id"].cast(rows["customer_id"].type))
        return rows.append_column("churned", outcomes["churned"].take(places))

    store, date = project.store, night.score_date
    figures: tuple[list[Performance], list[Segment]] = [], []
    if model.labels_through <= night.snapshot_date:  # or else it was trained on these outcomes
        # With dates, a label in the snapshot is the outcome itself.
        only = {} if project.settings.data.date else {"already_churned": False}
        scored = with_outcomes(pa.concat_tables(store.nights.scores(date, SCORE_COLUMNS, **only)))
        figures = measure_performance(store, night, model, scored, treatments)
    store.nights.record_outcomes(date, *figures, with_outcomes(store.contacts.members(entered_on=date)), rows)
