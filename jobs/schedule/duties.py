"""What the scheduler does when a time comes. Each duty first checks whether it is still needed."""

import datetime as dt
from functools import partial

from ..console import log
from ..errors import ChurnError, LockHeld
from ..project import Project
from ..settings.crontab import Crontab
from ..warehouse.types import now
from . import calendar, progress
from .child import Launcher, Outcome
from .retries import keep_trying


class Duties:
    def __init__(self, project: Project, launcher: Launcher) -> None:
        self.project, self.launcher, self.schedule = project, launcher, project.settings.schedule
        self._keep_trying = partial(keep_trying, settings=project.settings, stopping=launcher.stopping)
        self._given_up: set[dt.date] = set()

    def score(self) -> None:
        """The date that is due, and only then the gaps before it: fresh scores matter most."""
        started, looks_back = now(), self.project.queries.looks_back
        day = calendar.date_to_score(self.schedule, started, looks_back=looks_back)
        if day is None:
            return
        due = calendar.score_crontab(self.schedule).last_fire(started).day
        outcome = self._keep_trying(
            f"Scoring {day}",
            partial(self._score_unless_done, day, due, looks_back),
            deadline=calendar.retry_deadline(self.schedule, started, looks_back=looks_back),
            is_late=partial(progress.snapshot_was_late, self.project, day),
        )
        if outcome.exit_status == 0:
            log.info("Nothing more is due for %s.", day)
            if looks_back:
                self._catch_up(started)

    def retrain(self, crontab: Crontab) -> None:
        started = now()
        self._keep_trying(
            "Retraining",
            partial(self._retrain_unless_done, crontab.last_fire(started).moment),
            deadline=started + dt.timedelta(minutes=self.schedule.deadline_minutes),
        )

    def _score_unless_done(self, day: dt.date, due: dt.date, looks_back: bool) -> Outcome:
        # With a query that looks back, a later date scored by hand does not replace this one.
        settled = progress.settled_dates(self.project)
        if day in settled or (not looks_back and max(settled, default=dt.date.min) >= due):
            return Outcome()
        if max(settled, default=day) > day:
            return self._fill_gap(day)
        if not looks_back and self.project.today() != day:  # the machine was suspended between attempts
            return Outcome(ChurnError.exit_status, "The day ended, and sql/snapshot.sql cannot look back.")
        return self._run("score", "--date", str(day), "--if-missing")

    def _catch_up(self, started: dt.datetime) -> None:
        # One date a process, so that each has the whole time limit and a refused one blocks no other.
        for day in calendar.missed_dates(self.schedule, progress.settled_dates(self.project), started):
            if day in self._given_up or self.launcher.stopping.is_set():
                continue
            outcome = self._keep_trying(
                f"Catching up on {day}",
                partial(self._fill_gap, day),
                deadline=calendar.retry_deadline(self.schedule, now(), looks_back=True),
            )
            if outcome.exit_status in (ChurnError.exit_status, LockHeld.exit_status):
                return  # the other dates would fail in the same way
            if outcome.exit_status:
                self._given_up.add(day)

    def _fill_gap(self, day: dt.date) -> Outcome:
        return self._run("score", "--from", str(day), "--to", str(day))

    def _retrain_unless_done(self, due: dt.datetime) -> Outcome:
        if progress.retrained_since(self.project, due):
            return Outcome()
        outcome = self._run("retrain")
        if outcome.exit_status == LockHeld.exit_status:
            log.info("Another retrain is under way, so this one is skipped.")
            return Outcome()
        return outcome

    def _run(self, job: str, *options: str) -> Outcome:
        log.info("Starting `churn %s`.", " ".join((job, *options)))
        schedule = self.schedule
        limit = schedule.retrain_time_limit_minutes if job == "retrain" else schedule.time_limit_minutes
        return self.launcher.run([job, *options], limit_minutes=limit)
