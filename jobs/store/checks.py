"""What the checks found in each run, and the failures that someone has accepted."""

import datetime as dt
import difflib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sqlalchemy as sa

from ..errors import UsageError
from ..warehouse.types import now
from .database import Database
from .records import Acceptance, Check, RejectedRow, Run
from .registry import Registry
from .runs import who

if TYPE_CHECKING:
    import pyarrow as pa


def can_be_accepted(check_name: str) -> bool:
    """While the others fail, there is nothing to publish."""
    return check_name.partition(":")[0] not in ("exists", "not_empty", "probabilities", "all_scored")


@dataclass(frozen=True)
class CheckLog:
    database: Database
    registry: Registry

    def record(self, checks: Sequence[Check], rejected: Iterable["pa.RecordBatch"] = ()) -> None:
        with self.database.transaction() as transaction:
            transaction.load(RejectedRow, rejected)
            transaction.load_records(checks)

    def of_run(self, run_id: str | None) -> tuple[Run, list[Check]]:
        """By default, of the latest run that reached its checks."""
        has_checks = sa.exists().where(
            self.database.columns(Check).run_id == self.database.columns(Run).run_id
        )
        run = self.database.first(
            Run, has_checks, order_by="-started_at", **{"run_id": run_id} if run_id else {}
        )
        if run is None:
            raise UsageError(
                f"No run {f'{run_id} ' if run_id else ''}has any checks on record. Run `churn validate`."
            )
        return run, self.database.find(Check, run_id=run.run_id)

    def accept(self, name: str, *, reason: str, until: dt.date | None = None) -> None:
        """Accept a check for score dates up to `until`; without it, until the champion next changes."""
        if not can_be_accepted(name):
            raise UsageError(f"{name} cannot be accepted: nothing can be scored while it fails.")
        if not reason.strip():
            raise UsageError("Say why the change is real, with --reason.")
        known = [
            row[0] for row in self.database.state.rows(self.database.select(Check, "check_name").distinct())
        ]
        if name not in known:
            close = "".join(
                f" Did you mean {other!r}?" for other in difflib.get_close_matches(name, known, n=1)
            )
            raise UsageError(f"No run has had a check named {name!r}.{close} `churn checks list` shows them.")
        acceptance = Acceptance(
            acceptance_id=secrets.token_hex(6),
            check_name=name,
            accepted_at=now(),
            accepted_by=who(),
            reason=reason,
            until_date=until,
            last_event=self.registry.last_event(),
        )
        with self.database.transaction() as transaction:
            transaction.insert(acceptance)

    def accepted(self, date: dt.date) -> set[str]:
        """The newest acceptance of a check is the one that counts, so a later one can end it early."""
        event = self.registry.last_event()
        newest = {row.check_name: row for row in self.database.find(Acceptance, order_by="accepted_at")}
        return {
            name
            for name, row in newest.items()
            if (date <= row.until_date if row.until_date else row.last_event == event)
        }
