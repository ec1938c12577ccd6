"""Which score dates the schedule requires. A run's date is the day it is due, in the schedule's zone."""

import datetime as dt

from ..settings import ScheduleSettings
from ..settings.crontab import Crontab


def score_crontab(schedule: ScheduleSettings) -> Crontab:
    return Crontab(schedule.score, schedule.timezone)


def date_to_score(schedule: ScheduleSettings, now: dt.datetime, *, looks_back: bool) -> dt.date | None:
    """The date of the last run that was due. Only a query that looks back may be given an earlier day's."""
    nights = score_crontab(schedule)
    due, today = nights.last_fire(now).day, now.astimezone(nights.zone).date()
    if looks_back or due == today:
        return due
    # If today's run is still to come, today's data may not be loaded yet.
    return None if nights.next_fire(now).day == today else today


def retry_deadline(schedule: ScheduleSettings, now: dt.datetime, *, looks_back: bool) -> dt.datetime:
    """When the last retry may start: before the next date is due, and while the data is still this date's."""
    nights = score_crontab(schedule)
    tomorrow = now.astimezone(nights.zone).date() + dt.timedelta(days=1)
    day_ends = dt.datetime.combine(tomorrow, dt.time(), nights.zone).astimezone(dt.UTC)
    following = nights.next_fire(now)
    if following.day == nights.last_fire(now).day:
        following = nights.next_fire(day_ends - dt.timedelta(seconds=1))
    cut_off = following.moment if looks_back else day_ends
    return min(now + dt.timedelta(minutes=schedule.deadline_minutes), cut_off - dt.timedelta(minutes=1))


def missed_dates(schedule: ScheduleSettings, settled: set[dt.date], now: dt.datetime) -> list[dt.date]:
    """Recent gaps between settled dates, oldest first, on days that the schedule names."""
    nights = score_crontab(schedule)
    due = nights.last_fire(now).day
    recent = (due - dt.timedelta(days=back) for back in range(schedule.catch_up_days, 0, -1))
    first = min(settled, default=due)
    return [day for day in recent if day > first and day not in settled and nights.moments_on(day)]
