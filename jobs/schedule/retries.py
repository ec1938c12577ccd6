"""When a failed job is tried again, and when someone is told."""

import datetime as dt
import threading
from collections.abc import Callable

from ..alerts import notify
from ..console import log
from ..errors import DataRefused, UsageError, explain
from ..settings import Settings
from ..warehouse.types import now
from .child import Outcome

_LONGEST_PAUSE_SECONDS = 30 * 60


def keep_trying(
    name: str,
    attempt: Callable[[], Outcome],
    *,
    settings: Settings,
    stopping: threading.Event,
    deadline: dt.datetime,
    is_late: Callable[[], bool] = lambda: False,
) -> Outcome:
    """Attempt a job until it succeeds, cannot succeed, or reaches the deadline.

    One alert goes out on giving up. One more goes out for the first kill, even if a retry succeeds, since a
    job that exceeds its memory or its time limit will soon do so every night.
    """
    pause, attempts, kill_reported = settings.schedule.retry_seconds, 0, False
    while True:
        attempts += 1
        outcome, is_transient = _try_once(attempt, is_late)
        if outcome.exit_status == 0:
            if outcome.message:
                notify(settings, "failure", outcome.message)
            return outcome
        if stopping.is_set():
            break
        seconds_left = (deadline - now()).total_seconds()
        if not is_transient or seconds_left <= 0:
            message = f"{name} failed" + (f" after {attempts} attempts" if attempts > 1 else "")
            log.error("%s. %s", message, outcome.message)
            event = "refused" if outcome.exit_status == DataRefused.exit_status else "failure"
            notify(settings, event, f"{message}. {outcome.message}")
            return outcome
        wait = min(pause, seconds_left)
        message = f"{name} failed, and will be tried again in {wait:.0f} s. {outcome.message}"
        log.warning("%s", message)
        if outcome.killed and not kill_reported:
            notify(settings, "failure", message)
            kill_reported = True
        if stopping.wait(wait):
            break
        pause = max(pause, min(pause * 2, _LONGEST_PAUSE_SECONDS))
    log.warning("%s was left unfinished. The next start of the scheduler runs it again.", name)
    return outcome


def _try_once(attempt: Callable[[], Outcome], is_late: Callable[[], bool]) -> tuple[Outcome, bool]:
    """One attempt's outcome, and whether a failure is transient."""
    try:
        outcome = attempt()
        if outcome.exit_status == DataRefused.exit_status:
            return outcome, is_late()
    except Exception as error:  # the scheduler's own query of the warehouse, which may be down
        failure = explain(error)
        outcome = Outcome(failure.exit_status, str(failure))
    return outcome, outcome.exit_status != UsageError.exit_status
