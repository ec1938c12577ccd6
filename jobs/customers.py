"""Single customers: the riskiest, `churn explain` and `churn forget`."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from .errors import UsageError
from .nights import latest_night
from .project import Project
from .runs import job_lock, recorded_run
from .snapshot.ids import Forgotten, parse_id
from .staging import remove_leftovers
from .warehouse.types import now


def riskiest_flagged(project: Project, count: int) -> Sequence[Any]:
    """Rows of churn_retention_flags, on the latest published date."""
    flags = project.tables.flags
    return project.warehouse.rows(
        sa.select(flags)
        .where(flags.c.score_date == latest_night(project).score_date, flags.c.retention_flag)
        .order_by(flags.c.churn_probability.desc(), flags.c.priority)
        .limit(count)
    )


def customer_history(project: Project, customer_id: str, nights: int) -> Sequence[Any]:
    """The customer's newest scores, each with its status and reasons."""
    scores, flags = project.tables.scores, project.tables.flags
    same = (flags.c.score_date == scores.c.score_date) & (flags.c.customer_id == scores.c.customer_id)
    rows = project.warehouse.rows(
        sa.select(scores, flags.c.status, flags.c.reason_1, flags.c.reason_2, flags.c.reason_3)
        .outerjoin(flags, same)
        .where(_rows_of(project, scores, parse_id(customer_id, project.tables.id_type)))
        .order_by(scores.c.score_date.desc())
        .limit(nights)
    )
    if not rows:
        raise UsageError(
            f"Customer {customer_id} has no published score. churn_rejected lists the rows set aside."
        )
    return rows


def forget(project: Project, customer_id: str) -> int:
    """Remove a customer from all our tables and files, and keep them out. Returns the rows removed."""
    tables, parsed = project.tables, parse_id(customer_id, project.tables.id_type)
    id_digest, removed = Forgotten(project).digest(parsed), 0
    # A run under way has the customer in its staging, and would write them back.
    with job_lock(project, "score") as lock, job_lock(project, "validate"), job_lock(project, "retrain"):
        with recorded_run(project, lock, job="forget") as run, project.warehouse.transaction() as connection:
            for table in tables.metadata.tables.values():
                if "customer_id" in table.c:
                    theirs = _rows_of(project, table, parsed)
                    removed += (
                        connection.scalar(sa.select(sa.func.count()).select_from(table).where(theirs)) or 0
                    )
                    connection.execute(table.delete().where(theirs))
            if not connection.execute(sa.select(tables.forgotten).filter_by(id_digest=id_digest)).first():
                connection.execute(tables.forgotten.insert().values(id_digest=id_digest, forgotten_at=now()))
            run.succeed(connection)
        for job in ("score", "validate"):
            remove_leftovers(project, job)
        project.warehouse.dialect.after_erasure(project.warehouse)
    return removed


def _rows_of(project: Project, table: sa.Table, customer_id: object) -> sa.ColumnElement[bool]:
    theirs = table.c.customer_id == customer_id
    if "score_date" in table.c:  # the key starts with the date, so naming every date avoids a scan
        return theirs & table.c.score_date.in_(sa.select(project.tables.published.c.score_date))
    return theirs
