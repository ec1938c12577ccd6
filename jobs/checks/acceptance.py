"""Letting a named check fail, when the change behind it is real, with who and why on record."""

import datetime as dt
import difflib
import secrets

import sqlalchemy as sa

from .. import registry
from ..errors import UsageError
from ..project import Project
from ..runs import who
from ..warehouse.types import now

# Without these there is nothing to publish.
UNACCEPTABLE = ("exists", "not_empty", "probabilities", "all_scored")


def accept(project: Project, check_name: str, *, reason: str, until: dt.date | None = None) -> None:
    """Accept a check for score dates up to `until`; without it, until the champion next changes."""
    if check_name.partition(":")[0] in UNACCEPTABLE:
        raise UsageError(f"{check_name} cannot be accepted: nothing can be scored while it fails.")
    if not reason.strip():
        raise UsageError("Say why the change is real, with --reason.")
    known = [
        row[0] for row in project.warehouse.rows(sa.select(project.tables.checks.c.check_name).distinct())
    ]
    if check_name not in known:
        close = "".join(
            f" Did you mean {name!r}?" for name in difflib.get_close_matches(check_name, known, n=1)
        )
        raise UsageError(
            f"No run has had a check named {check_name!r}.{close} `churn checks list` shows them."
        )
    with project.warehouse.transaction() as connection:
        connection.execute(
            project.tables.acceptances.insert().values(
                acceptance_id=secrets.token_hex(6),
                check_name=check_name,
                accepted_at=now(),
                accepted_by=who(),
                reason=reason,
                until_date=until,
                last_event=registry.last_event(project, connection),
            )
        )


def accepted_checks(project: Project, date: dt.date) -> set[str]:
    """The newest acceptance of a check is the one that counts, so a later one can end it early."""
    acceptances = project.tables.acceptances
    with project.warehouse.engine.connect() as connection:
        event = registry.last_event(project, connection)
        rows = connection.execute(sa.select(acceptances).order_by(acceptances.c.accepted_at)).all()
    newest = {row.check_name: row for row in rows}
    return {
        name
        for name, row in newest.items()
        if (date <= row.until_date if row.until_date else row.last_event == event)
    }
