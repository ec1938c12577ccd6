"""What has been done so far. The scheduler keeps no state of its own, so any host can take over."""

import datetime as dt

from ..project import Project
from ..store.records import Check, Run
from ..store.schema import NoTables
from .calendar import score_crontab

_LATE_SNAPSHOT_CHECKS = ("fresh", "fresh_rows", "not_empty", "row_count", "source_fresh", "source_volume")


def settled_dates(project: Project) -> set[dt.date]:
    """Dates up to today that are published, or that someone withdrew once their run was due."""
    store, crontab, today = project.store, score_crontab(project.settings.schedule), project.today()
    # A date that was scored ahead of its time by mistake, and then withdrawn, still needs its run.
    withdrawn = {
        run.score_date
        for run in store.find(Run, job="unpublish", status="succeeded")
        if run.score_date and run.score_date <= crontab.last_fire(run.started_at).day
    }
    return withdrawn | {night.score_date for night in store.nights.all() if night.score_date <= today}


def snapshot_was_late(project: Project, day: dt.date) -> bool:
    """Whether the last refusal of this date looks like a load that has not finished."""
    run = project.store.runs.latest("score", score_date=day, status="failed")
    checks = project.store.find(Check, run_id=run.run_id, success=False) if run else []
    return any(
        check.check_name.partition(":")[0] in _LATE_SNAPSHOT_CHECKS for check in checks if check.stops_the_run
    )


def retrained_since(project: Project, moment: dt.datetime) -> bool:
    try:
        run = project.store.runs.latest("retrain", status="succeeded")
    except NoTables:
        return False
    return bool(run and run.finished_at and run.finished_at >= moment)
