"""Each source's own freshness and volume: expectations/sources.json, and the figures for it."""

import datetime as dt
import math
from collections.abc import Mapping
from dataclasses import replace

from ..settings import Settings
from ..sources.feeds import ENDS, REFERENCE_WEEKS, Feed
from ..store.records import Check
from .validation import check_figures

LEAST_WEEKS, WEEKS_A_YEAR = 4, 52
FALL, RISE = 0.5, 1.8  # against the thinnest and the busiest of the earlier weeks


def check_sources(settings: Settings, feeds: Mapping[str, Feed], date: dt.date) -> list[Check]:
    checks = []
    for name, feed in feeds.items():
        source = settings.sources.get(name)
        allowed = source.max_lag_days if source else None
        if allowed is None and feed.is_regular and (pause := feed.longest_pause):
            allowed = max(pause, feed.holiday, settings.checks.max_lag_days)
        if name == settings.data.source:
            allowed = None  # `fresh` is its check
        figures = {
            "source": name,
            "date": date,
            "newest": feed.end,
            "rows": None if name.endswith(ENDS) else sum(feed.counts.values()),
            "allowed": allowed,
            "days_late": (date - feed.end).days - allowed if allowed is not None and feed.days else None,
            **_volume(feed, date),
        }
        checks += [
            replace(check, check_name=f"{check.check_name}:{name}")
            for check in check_figures("sources", figures)
        ]
    return checks


def allowed_lag(settings: Settings, feeds: Mapping[str, Feed]) -> int:
    """For the check `fresh`. A holiday is allowed for only at its time of year, so that an outage is still found."""
    main = feeds.get(settings.data.source or "")
    return max(settings.checks.max_lag_days, main.holiday if main else 0)


def _volume(feed: Feed, date: dt.date) -> dict[str, object]:
    """The last whole week that was loaded, against the weeks before it and the same season a year ago."""
    figures: dict[str, object] = {"shortfall": None, "excess": None}
    if not (feed.days and feed.is_regular):
        return figures
    last = min(feed.end, date - dt.timedelta(1))
    whole_weeks = ((last - feed.days[0]).days + 1) // 7
    before = (*range(1, REFERENCE_WEEKS + 1), *range(WEEKS_A_YEAR - 1, WEEKS_A_YEAR + 2))
    weeks = [feed.week(last, number) for number in before if number < whole_weeks]
    if len(weeks) < LEAST_WEEKS:
        return figures
    week, least, most = feed.week(last), min(weeks), max(weeks)
    return {
        "last": last,
        "week": week,
        "least": least,
        "most": most,
        "shortfall": min(FALL * least, least - 4 * math.sqrt(least)) - week,
        "excess": week - max(RISE * most, most + 4 * math.sqrt(most + 1)),
    }
