"""Which score dates the schedule calls for."""

import datetime as dt

from .crontab import Crontab
from .settings import ScheduleSettings


def latest_due_date(schedule: ScheduleSettings, now: dt.datetime) -> dt.date:
    """The newest date that should be published by now, even if its last retry ran to the time limit."""
    allowance = dt.timedelta(minutes=schedule.deadline_minutes + schedule.time_limit_minutes)
    return Crontab(schedule.score, schedule.timezone).last_fire(now.astimezone(dt.UTC) - allowance).day


def missed_dates(schedule: ScheduleSettings, published: set[dt.date], before: dt.date) -> list[dt.date]:
    """Recent scheduled dates without scores, oldest first. None precede the first date ever published."""
    crontab, first = Crontab(schedule.score, schedule.timezone), min(published, default=before)
    recent = (before - dt.timedelta(days=back) for back in range(schedule.catch_up_days, 0, -1))
    return [day for day in recent if day > first and day not in published and crontab.moments_on(day)]
