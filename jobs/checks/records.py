"""Looking up the checks of a past run."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from ..errors import UsageError
from ..project import Project


def checks_of(project: Project, run_id: str | None) -> tuple[Any, Sequence[Any]]:
    """A run, by default the latest that reached its checks, and its rows of churn_checks."""
    runs, checks = project.tables.runs, project.tables.checks
    checked = sa.select(runs).where(sa.exists().where(checks.c.run_id == runs.c.run_id))
    if run_id:
        checked = checked.where(runs.c.run_id == run_id)
    run = project.warehouse.row(checked.order_by(runs.c.started_at.desc()).limit(1))
    if run is None:
        raise UsageError(
            f"No run {f'{run_id} ' if run_id else ''}has any checks on record. Run `churn validate`."
        )
    return run, project.warehouse.rows(
        sa.select(checks).filter_by(run_id=run.run_id).order_by(checks.c.check_number)
    )
