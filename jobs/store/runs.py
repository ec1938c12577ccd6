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

from ..console import log
from ..errors import ChurnError, explain, redact
from ..warehouse.locks import Lock
from ..warehouse.types import now
from .database import Database, Transaction
from .records import Night, Run


def who() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # containers often run as a uid with no name
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


@dataclass
class OpenRun:
    database: Database
    lock: Lock
    id: str
    job: str
    rows_read: int | None = None

    @contextmanager
    def succeeding(self, **figures: int | None) -> Iterator[Transaction]:
        """The transaction for the run's results. They and its success commit together, or neither does."""
        with self.database.transaction() as transaction:
            yield transaction
            self.lock.confirm(transaction.state)
            # Whoever takes over a lost lock marks this run failed first.
            if not self._finish(transaction, status="succeeded", **figures):
                raise ChurnError(f"Another {self.job} run took over, so this one wrote nothing.")

    def fail(self, error: BaseException) -> None:
        """If the state cannot be reached either, the next run marks this one."""
        figures = {"rows_scored": 0, "rows_rejected": self.rows_read} if self.job == "score" else {}
        message = str(explain(error))
        with suppress(sa.exc.SQLAlchemyError), self.database.transaction() as transaction:
            if not self._finish(transaction, status="failed", error=message, **figures):
                transaction.update(Run, {"error": message}, run_id=self.id, status="succeeded")
        if self.job == "score" and not self.database.manifest:
            with suppress(sa.exc.SQLAlchemyError):
                _succeed_if_published(self.database, self.id)

    def note_sql(self, sql: str) -> None:
        """For a generated query, which is written after the run began."""
        with self.database.transaction() as transaction:
            transaction.update(Run, {"sql_text": redact(sql)}, run_id=self.id)

    def note_error(self, message: str) -> None:
        """Record a failure that came after the run's results were committed."""
        with suppress(sa.exc.SQLAlchemyError), self.database.transaction() as transaction:
            transaction.update(Run, {"error": message}, run_id=self.id)

    def _finish(self, transaction: Transaction, **values: object) -> bool:
        running = {"run_id": self.id, "status": "running"}
        if transaction.state.scalar(self.database.select(Run, "run_id", **running)) is None:
            return False
        return (
            transaction.update(Run, values | {"finished_at": now(), "rows_read": self.rows_read}, **running)
            != 0
        )


@dataclass(frozen=True)
class Runs:
    database: Database
    settings_json: str

    def latest(self, job: str, **equal: object) -> Run | None:
        return self.database.first(Run, order_by="-started_at", job=job, **equal)

    @contextmanager
    def lock(self, job: str) -> Iterator[Lock]:
        """Hold a job's lock. Any of its runs that still shows as running must have been killed."""
        with self.database.state.lock(job) as lock:
            for run in self.database.find(Run, job=job, status="running"):
                self._close(run)
            if job == "score" and self.database.manifest:
                self.database.manifest.finish_pending()
                self.database.warehouse.dialect.clear_staging(self.database.warehouse)
            yield lock

    def _close(self, run: Run) -> None:
        with self.database.transaction() as transaction:
            error = "It was killed, or lost its connection, before it finished."
            transaction.update(Run, {"status": "failed", "error": error}, run_id=run.run_id, status="running")
        if not (run.job == "score" and _succeed_if_published(self.database, run.run_id)):
            log.warning("The %s run %s never finished. It is now marked failed.", run.job, run.run_id)

    @contextmanager
    def record(
        self,
        lock: Lock,
        job: str,
        date: dt.date | None = None,
        *,
        sql: str = "",
        model_version: int | None = None,
    ) -> Iterator[OpenRun]:
        run = OpenRun(self.database, lock, secrets.token_hex(6), job)
        record = Run(
            run_id=run.id,
            job=job,
            score_date=date,
            status="running",
            started_at=now(),
            model_version=model_version,
            sql_text=redact(sql) or None,
            settings=self.settings_json,
            code_version=version("churn-scoring"),
            run_by=who(),
        )
        with self.database.transaction() as transaction:
            transaction.insert(record)
        try:
            yield run
        except BaseException as error:
            run.fail(error)
            raise


def _succeed_if_published(database: Database, run_id: str) -> bool:
    """With the state in another database, a run can end between the two commits."""
    if database.state is database.warehouse or not (night := database.first(Night, run_id=run_id)):
        return False
    figures = {
        "rows_scored": night.customers,
        "rows_rejected": database.columns(Run).rows_read - night.customers,
    }
    with database.transaction() as transaction:
        transaction.update(
            Run,
            {"status": "succeeded", "error": None, "finished_at": night.published_at, **figures},
            run_id=run_id,
        )
    return True
