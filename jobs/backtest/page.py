"""A backtest as one HTML file that needs no network and names no customer."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from ..report import formats
from ..report.page import environment
from ..report.plot import Axis, Plot, Point, Series
from . import wording
from .results import LISTS, Backtest

STYLES = {"model": "main", "rule": "second", "random": "reference"}
_MOST_DOTS = 31


def write_page(result: Backtest, path: Path | str) -> None:
    templates = environment(result.currency, "churn_jobs.backtest")
    templates.filters["span"] = wording.span
    page = templates.get_template("backtest.html.j2").render(
        **vars(result),
        rules=result.rules,
        headline=wording.headline(result),
        comparison=wording.comparison(result),
        by_date=_by_date(result),
        running_total=_running_total(result),
        lists=LISTS,
        styles=STYLES,
    )
    Path(path).write_text(page, "utf-8")


def _by_date(result: Backtest) -> Plot | None:
    dates = [one for one in result.dates if one.lists]
    lines = {name: [(one.date.toordinal(), one.lists[name].per_100.value) for one in dates] for name in LISTS}
    return _plot(result, "Churners among 100 contacts, by date", lines)


def _running_total(result: Backtest) -> Plot | None:
    """Of worth, or of churners if customers have no value."""
    if not result.totals:
        return None
    days, contacts = [one.date.toordinal() for one in result.dates if one.lists], result.contacts
    counted = contacts[contacts["churned"].fillna(False) & ~contacts["repeat"]]
    amounts = counted["customer_value"] if result.totals["model"].worth else counted["churned"]
    sums = (
        amounts.groupby([counted["list"], counted["date"].map(lambda day: day.toordinal())]).sum().to_dict()
    )
    lines = {
        name: list(zip(days, accumulate(float(sums.get((name, day), 0)) for day in days), strict=True))
        for name in LISTS
    }
    return _plot(result, "Running total", lines)


def _plot(result: Backtest, description: str, lines: Mapping[str, Sequence[Point]]) -> Plot | None:
    dates = [one.date for one in result.dates if one.lists]
    if not dates:
        return None
    series = [
        Series(LISTS[name], STYLES[name], points, dots=len(dates) <= _MOST_DOTS)
        for name, points in lines.items()
    ]
    y = Axis.covering((value for points in lines.values() for _, value in points), formats.compact)
    return Plot(description, "Date of the list", Axis.of_dates(dates[0], dates[-1]), y, series)
