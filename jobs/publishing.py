"""Publishes a night in one transaction: a reader sees all of it, or the night before."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from jinja2 import Environment, StrictUndefined

from .checks.changes import Change
from .nights import chosen_on, delete_night, mark_open_nights, published_from, remember_contacts
from .project import Project
from .retention.campaign import campaign_of
from .retention.contacts import load_ids
from .runs import Run
from .snapshot.extract import Snapshot
from .warehouse.types import now

BATCH_ROWS = 10_000  # few enough to fit the socket, so the warehouse loads one while the next is made


@dataclass(frozen=True)
class Placement:
    """Where a date falls among those already published."""

    replaces: Any  # its row of churn_published, if it has one
    live: bool  # its flags stand for contacts
    campaign: str | None


def placement(project: Project, date: dt.date, *, backfill: bool) -> Placement:
    nights = published_from(project, date)
    replaces = next((night for night in nights if night.score_date == date), None)
    is_latest = all(night.score_date == date for night in nights)
    if backfill or not is_latest:
        return Placement(replaces, live=False, campaign=replaces and replaces.campaign)
    live = date >= (project.settings.retention.campaign_start or date)
    return Placement(replaces, live, campaign_of(project.settings) if live else None)


def count_withdrawn(project: Project, snapshot: Snapshot) -> int:
    """Customers on the live list that this date has already, who are not on the new one."""
    date = snapshot.stager.date
    if not any(night.live and night.score_date == date for night in published_from(project, date)):
        return 0
    load_ids(
        project, snapshot.database, "listed", project.warehouse.stream_select(chosen_on(project, [date]))
    )
    ((count,),) = snapshot.database.sql(
        "SELECT count(*) FROM listed "
        "ANTI JOIN (FROM decisions WHERE status IN ('flagged', 'control')) USING (customer_id)"
    ).fetchall()
    return int(count)


def publish(
    run: Run,
    snapshot: Snapshot,
    model: Any,
    drift: Sequence[dict[str, Any]],
    changes: Sequence[Change],
    *,
    backfill: bool,
) -> dict[str, int]:
    """Needs `scored` and `decisions` in the snapshot's database. Returns the count of each status."""
    project, date, database = run.project, snapshot.stager.date, snapshot.database
    tables, warehouse = project.tables, project.warehouse
    place = placement(project, date, backfill=backfill)
    statuses = dict(database.sql("SELECT status, count(*) FROM decisions GROUP BY 1").fetchall())
    scored = snapshot.rows - snapshot.rows_rejected
    _define_outputs(run, snapshot, model, place.campaign)
    outputs = [
        tables.scores,
        tables.flags,
        tables.reasons,
        tables.tier_totals,
        tables.driver_totals,
        tables.segments,
    ]
    if place.live and place.campaign:
        members = tables.campaign
        earlier = sa.select(members.c.customer_id).where(members.c.campaign == place.campaign)
        load_ids(project, database, "members", warehouse.stream_select(earlier))
        database.execute(
            "CREATE VIEW churn_campaign AS FROM entrants ANTI JOIN members USING (customer_id) ORDER BY 2"
        )
        outputs.append(members)

    with warehouse.transaction() as connection:
        if place.replaces:
            if place.replaces.live:
                remember_contacts(project, connection, date)
            delete_night(project, connection, date)
        for table in outputs:
            warehouse.write(connection, table, database.table(table.name).to_arrow_reader(BATCH_ROWS))
        figures = [{"run_id": run.id, "score_date": date, **feature} for feature in drift]
        warehouse.write(connection, tables.drift, [pa.RecordBatch.from_pylist(figures)])
        measured = [
            {"score_date": date, "measure": change.measure, "gap_days": change.gap_days, "size": change.size}
            for change in changes
        ]
        warehouse.write(connection, tables.changes, [pa.RecordBatch.from_pylist(measured)])
        connection.execute(
            tables.published.insert().values(
                score_date=date,
                run_id=run.id,
                model_version=model.model_version,
                published_at=now(),
                data_date=snapshot.data_date,
                customers=scored,
                flagged=statuses.get("flagged", 0),
                opted_out=snapshot.opted_out,
                typical_value=snapshot.typical_value,
                live=place.live,
                campaign=place.campaign,
                fingerprint=snapshot.fingerprint,
                evaluated=False,
                pruned=False,
            )
        )
        mark_open_nights(project, connection)
        run.succeed(connection, rows_scored=scored, rows_rejected=snapshot.rows_rejected)
    return statuses


def _define_outputs(run: Run, snapshot: Snapshot, model: Any, campaign: str | None) -> None:
    """One view for each table that a night fills. Users' text reaches them as variables, never as SQL."""
    settings, database = run.project.settings, snapshot.database
    variables = {
        "score_date": snapshot.stager.date,
        "run_id": run.id,
        "model_version": model.model_version,
        "medium": model.medium_cutoff,
        "high": model.high_cutoff,
        "critical": model.critical_cutoff,
        "features": snapshot.stager.encoder.names_,
        "segments": list(settings.monitoring.segments) or [""],
        "campaign": campaign,
        "control_share": settings.retention.control_share,
    }
    for name, value in variables.items():
        database.execute(f"SET VARIABLE {name} = ?", [value])
    template = Environment(undefined=StrictUndefined).from_string(
        (files(__package__) / "retention" / "outputs.sql.j2").read_text("utf-8")
    )
    database.execute(template.render(segments=range(len(settings.monitoring.segments))))
