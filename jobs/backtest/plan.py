"""Which dates a backtest replays, when it retrains, and the projects that cannot be replayed."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow.compute as pc

from churn_models.data.frames import column_at
from churn_models.data.values import as_dates

from ..errors import DataRefused, UsageError
from ..project import Project
from ..schedule.calendar import score_crontab
from ..settings import ScheduleSettings
from ..settings.crontab import Crontab
from ..snapshot.labels import end_of_data
from ..sources.columns import require_columns
from ..store.checks import can_be_accepted

MOST_DATES, MOST_RETRAINS = 400, 60


@dataclass(frozen=True)
class Step:
    date: dt.date
    retrain_as_of: dt.date | None  # before it is scored


def plan_steps(
    project: Project, first: dt.date, last: dt.date, every: int, retrain_every: int | None
) -> list[Step]:
    if last < first:
        raise UsageError(f"--from is {first}, which is after --to, {last}.")
    if every < 1:
        raise UsageError("--every must be at least 1.")
    if last > project.today():
        raise UsageError(f"--to is {last}, which is in the future. A backtest replays the past.")
    offsets = range(0, (last - first).days + 1, every)
    if len(offsets) > MOST_DATES:
        raise UsageError(
            f"That is {len(offsets):,} dates, and a backtest replays at most {MOST_DATES}. "
            "Give a larger --every, or a shorter range."
        )
    steps, trained = [Step(first, first)], first
    for date in (first + dt.timedelta(days) for days in offsets[1:]):
        if retrain_every is None:
            due = _last_scheduled_retrain(project.settings.schedule, date)
        else:
            due = date if 0 < retrain_every <= (date - trained).days else None
        steps.append(Step(date, due if due and due > trained else None))
        trained = steps[-1].retrain_as_of or trained
    if (retrains := sum(bool(step.retrain_as_of) for step in steps)) > MOST_RETRAINS:
        raise UsageError(
            f"That would train {retrains} models, and a backtest trains at most {MOST_RETRAINS}. "
            "Give a larger --retrain-every, or a shorter range."
        )
    return steps


def _last_scheduled_retrain(schedule: ScheduleSettings, date: dt.date) -> dt.date | None:
    """Before a date's night is scored."""
    if not schedule.retrain:
        return None
    nights = score_crontab(schedule)
    scored_at = min(nights.moments_on(date), default=dt.datetime.combine(date, dt.time(), nights.zone))
    return Crontab(schedule.retrain, schedule.timezone).last_fire(scored_at).day


def require_a_past(project: Project) -> None:
    if not project.settings.data.date:
        raise UsageError(
            "A backtest needs dated rows, and this project has no data.date: its table shows only how things "
            "stand today. Its held-out figures are in the model card."
        )
    if not project.queries.looks_back:
        raise UsageError(
            "A backtest needs sql/snapshot.sql to use :score_date. As it is, it would give today's data for past dates."
        )


def require_acceptable(checks: Iterable[str]) -> None:
    if refused := [name for name in checks if not can_be_accepted(name)]:
        raise UsageError(f"{refused[0]} cannot be accepted: nothing can be scored while it fails.")


def require_history(project: Project, first: dt.date) -> dt.date:
    """Labels both before `first`, to train on, and after it. Returns the day on which they end."""
    begins, ends = _labelled_days(project)
    horizon = project.settings.data.horizon_days or 0
    has = f"A label needs {horizon} days, and the labelled data runs from {begins} to {ends}."
    if (first - begins).days < horizon:
        raise DataRefused(
            f"There is too little history before --from {first} to train on. {has} "
            f"Give a later --from: training needs about {3 * horizon} days."
        )
    if (ends - first).days < horizon:
        raise DataRefused(f"No date from {first} on has an outcome yet. {has} Give an earlier --from.")
    return ends


def _labelled_days(project: Project) -> tuple[dt.date, dt.date]:
    queries, today, column = project.queries, project.today(), project.settings.data.date or ""
    if reach := queries.label_reach(today):
        if reach.last < reach.first and reach.cause:
            raise DataRefused(f"There is nothing to replay: {reach.cause}.")
        return reach.first, reach.last
    name, days = queries["training"].name, list[dt.date]()
    for batch in queries.stream("training", as_of=today):
        dates = as_dates(column_at(batch, require_columns(batch, name, {column: "data.date"})[column]))
        days += filter(None, pc.min_max(dates).as_py().values())
    if not days:
        raise DataRefused(f"There is nothing to replay: {name} gives no row with a date in {column}.")
    return min(days), end_of_data(queries, today, max(days))
