"""A crontab line in a time zone, read as cron reads it.

cronsim matches the fields, on a wall clock with no zone. With a zone, it would repeat an hourly run when the
clocks go back, and it would not say which day a moved run belongs to.
"""

import datetime as dt
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_ALLOWED = {
    "Bad minute": "minutes are 0 to 59",
    "Bad hour": "hours are 0 to 23",
    "Bad day-of-month": "it names no day that exists",
    "Bad month": "months are 1 to 12, or jan to dec",
    "Bad day-of-week": "weekdays are 0 to 7, where both are Sunday, or sun to sat",
}


class Fire(NamedTuple):
    moment: dt.datetime  # in UTC
    day: dt.date  # on the wall calendar


class Crontab:
    """A time that the clocks skip fires an hour later, and one that they repeat fires the first time only.

    A line that cannot be read, or that never fires, is a ValueError.
    """

    def __init__(self, line: str, timezone: str) -> None:
        # For cronsim, sun is always 0, so fri-sun would run backwards.
        self._fields = re.sub(r"(?<!sun)-sun", "-7", line.lower()).split()
        if len(self._fields) != 5:
            raise ValueError("it needs five fields: minute, hour, day, month, weekday")
        self.zone = ZoneInfo(timezone)
        try:
            self.next_fire(dt.datetime.now(dt.UTC))
        except CronSimError as error:
            raise ValueError(_ALLOWED.get(str(error), str(error))) from None

    def next_fire(self, after: dt.datetime) -> Fire:
        return next(fire for fire in self._fires_around(after, reverse=False) if fire.moment > after)

    def last_fire(self, by: dt.datetime) -> Fire:
        return next(fire for fire in self._fires_around(by, reverse=True) if fire.moment <= by)

    def moments_on(self, day: dt.date) -> list[dt.datetime]:
        walls = CronSim(" ".join(self._fields), dt.datetime.combine(day - dt.timedelta(1), dt.time.max))
        on_the_day = takewhile(lambda wall: wall.date() == day, walls)
        return sorted({wall.replace(tzinfo=self.zone).astimezone(dt.UTC) for wall in on_the_day})

    def _fires_around(self, moment: dt.datetime, *, reverse: bool) -> Iterator[Fire]:
        # Starts two days the other way, since a skipped time can move past midnight.
        start = moment.astimezone(self.zone).replace(tzinfo=None) + dt.timedelta(2 if reverse else -2)
        for midnight in CronSim(" ".join(["0", "0", *self._fields[2:]]), start, reverse):
            day = midnight.date()
            yield from sorted((Fire(due, day) for due in self.moments_on(day)), reverse=reverse)
        raise ValueError("it names no day that exists")
