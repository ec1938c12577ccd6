"""Each source's rows per day, and what they show: where its data ends, and how far it is complete."""

import datetime as dt
import itertools
import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

REFERENCE_DAYS, STRAY_SHARE, STRAY_ROWS = 180, 0.1, 5
REFERENCE_WEEKS, THIN_SHARE = 12, 0.65
ENOUGH_DAYS, BUSY_DAY_ROWS, FALSE_ALARM = 10, 10, 1e-4
YEAR, HOLIDAY_SHIFT_DAYS, SHORTEST_HOLIDAY, LONGEST_HOLIDAY = 365, 4, 4, 35
ENDS = " (ends)"  # after a source's name, for the days on which its subscriptions end


@dataclass(frozen=True)
class Feed:
    name: str
    counts: Mapping[dt.date, int]  # only days with rows, in order
    is_regular: bool = True  # as events are. A table of customers changes only now and then

    @cached_property
    def days(self) -> list[dt.date]:
        """The days that were loaded. A few rows with wrong dates do not make a day one."""
        sizes = list(self.counts.values())
        days = [
            day
            for at, day in enumerate(self.counts)
            if sizes[at] >= STRAY_SHARE * statistics.median(sizes[max(at - REFERENCE_DAYS, 0) : at] or [0])
        ]
        if len(days) < 3 * ENOUGH_DAYS:
            return days
        # Less than a usual day's rows after a long silence are strays too.
        enough = max(STRAY_ROWS, statistics.median(sizes[-REFERENCE_DAYS:]))
        gaps, kept, rows = sorted(gaps_between(days)), len(days), 0
        long_gap = max(14, 3 * gaps[int(0.9 * len(gaps))])
        for at in range(len(days) - 1, 0, -1):
            if (rows := rows + self.counts[days[at]]) >= enough:
                break
            if (days[at] - days[at - 1]).days > long_gap:
                kept = at
        return days[:kept]

    @property
    def end(self) -> dt.date:
        """With no rows, it is as stale as data can be."""
        return self.days[-1] if self.days else dt.date.min

    def rows(self, first: dt.date, days: int) -> int:
        return sum(self.counts.get(first + dt.timedelta(offset), 0) for offset in range(days))

    def week(self, last: dt.date, weeks_before: int = 0) -> int:
        return self.rows(last - dt.timedelta(7 * weeks_before + 6), 7)

    @property
    def complete_through(self) -> dt.date:
        """Before the last weeks, if those are much thinner than usual: their rows may still be on the way."""
        day = self.end
        while self.days and self._is_thin(day):
            day -= dt.timedelta(1)
        # A week that passes can still end in a few thin days.
        return day if day == self.end else day - dt.timedelta(3)

    def _is_thin(self, last: dt.date) -> bool:
        usual = statistics.median(self.week(last, n) for n in range(1, REFERENCE_WEEKS + 1))
        return self.week(last) < min(THIN_SHARE * usual, usual - 4 * math.sqrt(usual))

    @property
    def longest_pause(self) -> int | None:
        """The most days without rows that are no sign of a failed load. None if too few days tell."""
        days = self.days[-200:]
        if len(days) < ENOUGH_DAYS:
            return None
        gaps = sorted(gaps_between(days))
        pause = gaps[-2] + 2  # not the longest, which may be an outage
        if statistics.median(self.counts[day] for day in days) >= BUSY_DAY_ROWS:
            return pause
        empty_share = 1 - len(gaps) / (sum(gaps) + 1)  # with few rows, days are also empty by chance
        return max(pause, math.ceil(math.log(FALSE_ALARM) / math.log(empty_share)))

    @property
    def holiday(self) -> int:
        """If the rows also stopped at this time last year, as a shop's do at Christmas: the days to allow."""
        pauses = (
            (later - earlier).days
            for earlier, later in itertools.pairwise(self.days)
            if abs((self.end - earlier).days - YEAR) <= HOLIDAY_SHIFT_DAYS
        )
        longest = max(pauses, default=0)
        return longest + 2 if SHORTEST_HOLIDAY <= longest <= LONGEST_HOLIDAY else 0

    def has_stopped(self, date: dt.date) -> bool:
        pause = self.longest_pause
        return pause is not None and (date - self.end).days > max(pause, self.holiday)


def gaps_between(days: list[dt.date]) -> list[int]:
    return [(later - earlier).days for earlier, later in itertools.pairwise(days)]
