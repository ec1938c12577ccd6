"""`churn schedule`: runs the jobs on their schedule until stopped."""

import datetime as dt
import logging
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from ..alerts import notify
from ..console import log
from ..errors import explain
from ..project import Project
from ..settings.crontab import Crontab
from ..warehouse.types import now
from .calendar import score_crontab
from .child import Launcher, churn_command
from .duties import Duties
from .watchdog import Watchdog

WATCH_MINUTES = 15


class Trigger(BaseTrigger):
    def __init__(self, crontab: Crontab) -> None:
        self.crontab = crontab

    def get_next_fire_time(self, previous_fire_time: dt.datetime | None, now: dt.datetime) -> dt.datetime:
        return self.crontab.next_fire(previous_fire_time or now).moment


def run_schedule(project: Project, job_options: Sequence[str] = ()) -> None:
    """Returns on KeyboardInterrupt, which the command line also makes of SIGTERM."""
    # A mistake in the query or the URL should stop it now, not at two in the morning.
    project.queries.on("snapshot", project.today())
    if not project.settings.alerts.urls:
        log.warning("alerts.urls is empty, so failures will show only here and in `churn status`.")

    stopping = threading.Event()
    scheduler = build_scheduler(project, Launcher(churn_command(project.folder, job_options), stopping))
    with suppress(KeyboardInterrupt):
        scheduler.start()
        while True:
            time.sleep(3600)

    for number in (signal.SIGINT, signal.SIGTERM):  # a second signal must not leave a job running
        signal.signal(number, lambda *_: None)
    stopping.set()
    if scheduler.running:
        scheduler.shutdown(wait=True)
    log.info("The scheduler has stopped.")


def build_scheduler(project: Project, launcher: Launcher) -> BackgroundScheduler:
    schedule, duties = project.settings.schedule, Duties(project, launcher)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    project.warehouse.keep_no_idle_connections()
    # A run that is late, or whose time comes while the last one is still retrying, waits for it.
    scheduler = BackgroundScheduler(
        timezone=dt.UTC, job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 2}
    )

    def add(name: str, duty: Callable[[], None], crontab: Crontab) -> None:
        scheduler.add_executor(ThreadPoolExecutor(1), name)
        # Also once now, in case a run was due while no scheduler ran.
        scheduler.add_job(
            _alerting_on_error,
            Trigger(crontab),
            (project, name, duty),
            id=name,
            executor=name,
            next_run_time=now(),
        )
        upcoming = crontab.next_fire(now()).moment.astimezone(crontab.zone)
        log.info("Next scheduled %s: %s %s.", name, f"{upcoming:%a %Y-%m-%d %H:%M}", schedule.timezone)

    add("score", duties.score, score_crontab(schedule))
    if schedule.retrain:
        retrains = Crontab(schedule.retrain, schedule.timezone)
        add("retrain", partial(duties.retrain, retrains), retrains)
    watch = (project, "watchdog", Watchdog(project).look)
    scheduler.add_job(
        _alerting_on_error, "interval", watch, id="watchdog", minutes=WATCH_MINUTES, max_instances=1
    )
    return scheduler


def _alerting_on_error(project: Project, name: str, duty: Callable[[], None]) -> None:
    """APScheduler would only log a duty's exception."""
    try:
        duty()
    except Exception as error:
        message = f"The scheduled {name} could not run. {explain(error)}"
        log.error("%s", message)
        notify(project.settings, "failure", message)
