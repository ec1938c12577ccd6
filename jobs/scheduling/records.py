"""What the scheduler reads from our tables. It keeps no state of its own, so any host can take over."""

import datetime as dt

import sqlalchemy as sa

from ..project import Project
from ..warehouse.schema import NoTables
from .calendar import score_crontab

_LATE_SNAPSHOT_CHECKS = ("fresh", "not_empty", "row_count")


def settled_dates(project: Project) -> set[dt.date]:
    """Dates up to today that are published, or that someone withdrew once their run was due."""
    published, runs, schedule = project.tables.published, project.tables.runs, project.settings.schedule
    nights, rows = score_crontab(schedule), project.warehouse.rows
    withdrawals = sa.select(runs.c.score_date, runs.c.started_at).where(
        runs.c.job == "unpublish", runs.c.status == "succeeded"
    )
    # A date that was scored ahead of its time by mistake, and then withdrawn, still needs its run.
    withdrawn = {day for day, moment in rows(withdrawals) if day <= nights.last_fire(moment).day}
    so_far = sa.select(published.c.score_date).where(published.c.score_date <= project.today())
    return withdrawn | {day for (day,) in rows(so_far)}


def snapshot_was_late(project: Project, day: dt.date) -> bool:
    """Whether the last refusal of this date looks like a load that has not finished."""
    runs, checks = project.tables.runs, project.tables.checks
    failed = sa.select(runs.c.run_id).where(
        runs.c.job == "score", runs.c.score_date == day, runs.c.status == "failed"
    )
    run = project.warehouse.row(failed.order_by(runs.c.started_at.desc()).limit(1))
    return run is not None and bool(
        project.warehouse.row(
            sa.select(checks.c.check_name).where(
                checks.c.run_id == run.run_id,
                checks.c.check_name.in_(_LATE_SNAPSHOT_CHECKS),
                checks.c.severity == "critical",
                checks.c.success == sa.false(),
                sa.func.coalesce(checks.c.accepted, sa.false()) == sa.false(),
            )
        )
    )


def retrained_since(project: Project, moment: dt.datetime) -> bool:
    try:
        runs = project.tables.runs
    except NoTables:
        return False
    done = sa.select(runs.c.run_id).where(
        runs.c.job == "retrain", runs.c.status == "succeeded", runs.c.finished_at >= moment
    )
    return project.warehouse.row(done) is not None
