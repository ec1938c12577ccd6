"""The alert for scores that did not arrive, whatever the cause."""

import datetime as dt

from ..alerts import notify
from ..console import log
from ..errors import explain
from ..monitoring.status import health, latest_due_date
from ..project import Project
from ..warehouse.types import now


class Watchdog:
    """Checks each date once, when it is due."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._seen: dt.date | None = None
        self._unreadable: dt.date | None = None

    def look(self) -> None:
        due = latest_due_date(self.project.settings.schedule, now())
        if due == self._seen:
            return
        try:
            state = health(self.project)
        except Exception as error:
            if self._unreadable == due:  # twice, so that a restart of the warehouse sends no alert
                self._report(due, f"Cannot tell whether {due} is published. {explain(error)}")
            self._unreadable = due
            return
        if state.retrain_reasons:
            log.warning("Retraining is due: %s", " ".join(state.retrain_reasons))
        if state.stale:
            self._report(due, " ".join(state.problems))
        self._seen = due

    def _report(self, due: dt.date, message: str) -> None:
        log.error("No fresh scores. %s", message)
        notify(self.project.settings, "stale", message)
        self._seen = due
