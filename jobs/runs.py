"""The record of each run in churn_runs, and the lock that it runs under."""

import datetime as dt
import getpass
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version

import sqlalchemy as sa

from . import alerts
from .console import log
from .errors import ChurnError, DataRefused, LockHeld, explain, redact
from .project import Project
from .warehouse.locks import Lock
from .warehouse.types import now


def who() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # containers often run as a uid with no name
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


@dataclass
class Run:
    project: Project
    lock: Lock
    id: str
    job: str
    date: dt.date | None
    rows_read: int | None = None

    def succeed(self, connection: sa.Connection, **figures: int | None) -> None:
        """Call last in the transaction that writes the run's results, so that both commit or neither."""
        self.lock.confirm(connection)
        # Whoever takes over a lost lock marks this run failed first.
        if not self._finish(connection, status="succeeded", **figures):
            raise ChurnError(f"Another {self.job} run took over, so this one wrote nothing.")

    def fail(self, error: BaseException) -> None:
        """If the warehouse is out of reach as well, the next run marks this one."""
        figures = {"rows_scored": 0, "rows_rejected": self.rows_read} if self.job == "score" else {}
        with suppress(sa.exc.SQLAlchemyError), self.project.warehouse.transaction() as connection:
            self._finish(connection, status="failed", error=str(explain(error)), **figures)

    def note_error(self, message: str) -> None:
        """Record a failure that came after the run's results were committed."""
        runs = self.project.tables.runs
        with suppress(sa.exc.SQLAlchemyError), self.project.warehouse.transaction() as connection:
            connection.execute(runs.update().where(runs.c.run_id == self.id).values(error=message))

    def _finish(self, connection: sa.Connection, **values: object) -> bool:
        runs = self.project.tables.runs
        running = (runs.c.run_id == self.id) & (runs.c.status == "running")
        if connection.execute(sa.select(runs.c.run_id).where(running)).first() is None:
            return False
        update = runs.update().where(running).values(finished_at=now(), rows_read=self.rows_read, **values)
        return connection.execute(update).rowcount != 0  # some drivers give -1 for any count


@contextmanager
def job_lock(project: Project, job: str, *, wait_seconds: float = 1) -> Iterator[Lock]:
    """Hold a job's lock. Any of its runs that still shows as running must have been killed."""
    runs = project.tables.runs
    orphaned = (runs.c.job == job) & (runs.c.status == "running")
    with project.warehouse.lock(job, wait_seconds=wait_seconds) as lock:
        for orphan in project.warehouse.rows(sa.select(runs.c.run_id).where(orphaned)):
            log.warning("The %s run %s never finished. It is now marked failed.", job, orphan.run_id)
            with project.warehouse.transaction() as connection:
                error = "It was killed, or lost its connection, before it finished."
                connection.execute(runs.update().where(orphaned).values(status="failed", error=error))
        yield lock


@contextmanager
def recorded_run(
    project: Project,
    lock: Lock,
    *,
    job: str | None = None,
    date: dt.date | None = None,
    sql: str | None = None,
    model_version: int | None = None,
) -> Iterator[Run]:
    run = Run(project, lock, secrets.token_hex(6), job or lock.name, date)
    with project.warehouse.transaction() as connection:
        connection.execute(
            project.tables.runs.insert().values(
                run_id=run.id,
                job=run.job,
                score_date=date,
                status="running",
                started_at=now(),
                model_version=model_version,
                sql_text=sql and redact(sql),
                settings=project.settings_for_audit(),
                code_version=version("churn-scoring"),
                run_by=who(),
            )
        )
    try:
        yield run
    except BaseException as error:
        run.fail(error)
        raise


@contextmanager
def alerting(project: Project, job: str) -> Iterator[None]:
    """Send an alert if the block fails, even before it could reach the warehouse."""
    try:
        yield
    except LockHeld:
        raise
    except (Exception, KeyboardInterrupt) as error:
        failure = explain(error)
        event = "refused" if isinstance(failure, DataRefused) else "failure"
        alerts.notify(project.settings, event, f"churn {job}: {failure}")
        raise
