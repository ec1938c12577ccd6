"""A crontab line in a time zone, read as cron reads it.

APScheduler matches the fields. Its own reading of a line is not used, because it takes 0 for Monday, wants
the day of the month and the weekday both to match, and repeats a run when the clocks go back.
"""

import datetime as dt
import re
from collections.abc import Iterator
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.cron import CronTrigger

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_WEEKDAY_RANGE = re.compile(r"(?:\*|(?P<first>[0-7])(?:-(?P<last>[0-7]))?)(?:/(?P<step>[1-7]))?")
_LONGEST_GAP_DAYS = 8 * 366  # from one 29 February to the next


class Fire(NamedTuple):
    moment: dt.datetime  # in UTC
    day: dt.date  # on the wall calendar


class Crontab(BaseTrigger):
    """A time that the clocks skip fires an hour later, and one that they repeat fires the first time only.

    A line that cannot be read, or that never fires, is a ValueError.
    """

    def __init__(self, line: str, timezone: str) -> None:
        fields = line.lower().split()
        if len(fields) != 5:
            raise ValueError("it needs five fields: minute, hour, day, month, weekday")
        minute, hour, day, month, weekday = fields
        self.zone = ZoneInfo(timezone)
        days = [{"day": day}, {"day_of_week": _weekday_names(weekday)}]
        if day.startswith("*") or weekday.startswith("*"):  # otherwise cron takes a match of either
            days = [days[0] | days[1]]
        # UTC stands in for a wall clock that never changes.
        clocks = [
            CronTrigger(minute=minute, hour=hour, month=month, timezone=dt.UTC, **chosen) for chosen in days
        ]
        now = dt.datetime.now(dt.UTC)
        self._wall_clocks = [clock for clock in clocks if clock.get_next_fire_time(None, now)]
        self.next_fire(now)

    def get_next_fire_time(self, previous_fire_time: dt.datetime | None, now: dt.datetime) -> dt.datetime:
        return self.next_fire(previous_fire_time or now).moment

    def next_fire(self, after: dt.datetime) -> Fire:
        for day in self._days_from(after, step=1):
            if later := [moment for moment in self.moments_on(day) if moment > after]:
                return Fire(later[0], day)
        raise ValueError("it names no day that exists")

    def last_fire(self, by: dt.datetime) -> Fire:
        for day in self._days_from(by, step=-1):
            if earlier := [moment for moment in self.moments_on(day) if moment <= by]:
                return Fire(earlier[-1], day)
        raise ValueError("it names no day that exists")

    def moments_on(self, day: dt.date) -> list[dt.datetime]:
        midnight = dt.datetime.combine(day, dt.time(), dt.UTC)
        moments = set()
        for clock in self._wall_clocks:
            wall = clock.get_next_fire_time(None, midnight)
            while wall and wall.date() == day:
                moments.add(wall.replace(tzinfo=self.zone).astimezone(dt.UTC))
                wall = clock.get_next_fire_time(None, wall + dt.timedelta(minutes=1))
        return sorted(moments)

    def _days_from(self, moment: dt.datetime, step: int) -> Iterator[dt.date]:
        # From one day the other way, since a skipped time can land past midnight.
        start = moment.astimezone(self.zone).date()
        return (start + dt.timedelta(days=offset * step) for offset in range(-1, _LONGEST_GAP_DAYS))


def _weekday_names(field: str) -> str:
    field = field.replace("sun-sun", "sun")
    for number, name in enumerate(_WEEKDAYS):
        field = field.replace(f"-{name}", f"-{number or 7}").replace(name, str(number))
    names = set()
    for part in field.split(","):
        span = _WEEKDAY_RANGE.fullmatch(part)
        if span is None:
            raise ValueError("weekdays are 0 to 7, where both are Sunday, or sun to sat")
        first = int(span["first"] or 0)
        last = int(span["last"] or (first if span["first"] and not span["step"] else 7))
        if first > last:
            raise ValueError("a range of weekdays must not run backwards")
        names |= {_WEEKDAYS[number % 7] for number in range(first, last + 1, int(span["step"] or 1))}
    return ",".join(sorted(names))
