"""The generated freshness query, and the dates whose labels can be trusted."""

import datetime as dt
import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from ..errors import DataRefused
from ..settings import Settings
from ..settings.sources import Source
from ..warehouse.connection import Warehouse
from ..warehouse.queries import Query
from .feeds import ENDS, Feed
from .rows import FIRST_REAL_DATE, Rows
from .statement import Expr, Statement, raw, raw_table, rows_from, select_text, text_of

HISTORY_DAYS, WARM_UP_DAYS, CLOSE_DATES, MONTH = 760, 60, 12, 30
OUTAGE_SHARE = 0.2  # of the rows in a usual horizon


def _dated_feeds(name: str, source: Source) -> dict[str, str | None]:
    return {name: source.dated_by} | ({name + ENDS: source.end} if source.end else {})


def freshness_sql(warehouse: Warehouse, sources: Mapping[str, Source], date: dt.date) -> str:
    """Rows per source and day. A table with no time counts as loaded on `date`."""
    sql, parts = Statement(warehouse), []
    for name, source in sources.items():
        rows = Rows(sql, name, source)
        for feed, column in _dated_feeds(name, source).items():
            day: Expr = sql.day(date)
            if column:
                day = rows.day(column) if column == source.time else rows.real_day(column)
            inner = select_text(rows.select(), [f"{text_of(day)} AS day_number"])
            days, number = raw_table(f"({inner}) AS days"), raw("day_number")
            known = number.between(sql.day(FIRST_REAL_DATE), sql.day(date))
            values = {"source": sql.text(feed), "day": sql.date(number), "row_count": sa.func.count()}
            columns = [sql.named(value, label) for label, value in values.items()]
            parts.append(select_text(rows_from(days, known).group_by(number), columns))
    return "\nUNION ALL\n".join(parts) + "\n"


def read_feeds(warehouse: Warehouse, sources: Mapping[str, Source], date: dt.date) -> dict[str, Feed]:
    counts: dict[str, dict[dt.date, int]] = {
        feed: {} for name, source in sources.items() for feed in _dated_feeds(name, source)
    }
    for name, source in sources.items():
        Rows(Statement(warehouse), name, source).refuse_long_keys()
    if sources:
        query = Query("the freshness query", freshness_sql(warehouse, sources, date), is_generated=True)
        for batch in warehouse.stream(query):
            for feed, day, rows in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                counts[feed][dt.date.fromisoformat(str(day)[:10])] = rows
    irregular = {name for name, source in sources.items() if not (source.time or source.start)}
    return {
        feed: Feed(feed, dict(sorted(days.items())), feed not in irregular) for feed, days in counts.items()
    }


@dataclass(frozen=True)
class LabelReach:
    """The days in which churn would have been seen. A label's whole horizon must lie before `last`."""

    first: dt.date
    last: dt.date
    feeds: list[Feed]
    cause: str | None  # why `last` is before the newest row
    silence_is_churn: bool = False

    def rows(self, first: dt.date, days: int) -> int:
        """Of the rows that decide a label. It changes when some arrive late."""
        return sum(feed.rows(first, days) for feed in self.feeds)


def label_reach(settings: Settings, feeds: Mapping[str, Feed], loaded: dt.date | None) -> LabelReach:
    """`loaded` is where the user's own freshness query says that data.source ends."""
    name, cancellations = settings.data.source or "", settings.cancellations
    source, main = settings.sources[name], feeds[name]
    if not main.days:
        return LabelReach(dt.date.max, dt.date.min, [], f"{name} has no rows by then")
    first, last, cause = main.days[0] + dt.timedelta(1), loaded or main.complete_through, None
    if not loaded and last < max(main.counts):
        cause = f"{name} has far fewer rows than usual after {last}"

    departures = feeds.get(cancellations or name + ENDS)
    if departures and departures.days:
        if cancellations and source.start:  # new customers may be rare, and cancellations date the data too
            last, cause = max(last, departures.end), None
        # If they were recorded only from some day on, a horizon that begins well before it has too few.
        quiet = min(departures.longest_pause or math.inf, (settings.data.horizon_days or 0) - 1)
        first = max(first, departures.days[0] - dt.timedelta(quiet))
        reach = departures.complete_through
        if reach < last and (departures.has_stopped(last) or reach < departures.end):
            what = departures.name if cancellations else f"ends in {name} ({source.end})"
            cause = f"{what} stopped being recorded, or became far fewer, after {reach}, while {name} goes on"
            last = reach
    grace = source.grace_days if source.start and not cancellations and last > dt.date.min else 0
    return LabelReach(
        first,
        last - dt.timedelta(grace),
        list(feeds.values()),
        cause,
        bool(source.time and not cancellations),
    )


def training_dates(reach: LabelReach, horizon: int) -> list[dt.date]:
    """Back from the newest date whose label is known: close together at first, then monthly, to see the seasons."""
    span = (reach.last - reach.first).days - horizon
    if span < 0:
        why = reach.cause or f"the data runs from {reach.first - dt.timedelta(1)} to {reach.last}"
        raise DataRefused(
            f"No date has the {horizon} days of data after it that a label needs: {why}. "
            "Load more history, give a later --as-of, or shorten the horizon."
        )
    # On the first dates of the data everyone looks new. They are used only if validation needs them.
    span -= max(min(WARM_UP_DAYS, span // 3, span - 2 * horizon), 0)
    step = min(max(horizon // 3, 7), MONTH)
    days_back = [
        *range(0, CLOSE_DATES * step, step),
        *range(CLOSE_DATES * step, max(HISTORY_DAYS, 3 * horizon), MONTH),
    ]
    dates = [reach.last - dt.timedelta(horizon + days) for days in reversed(days_back) if days <= span]
    if not reach.silence_is_churn:
        return dates
    # In an outage of the feed everyone is silent.
    rows = {date: reach.rows(date, horizon) for date in dates}
    return [date for date in dates if rows[date] >= OUTAGE_SHARE * statistics.median(rows.values())]
