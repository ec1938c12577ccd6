"""The report's charts. Each is None while there is nothing to draw."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate

from ..store.records import Effect
from ..store.summaries import RISK_BINS
from .facts import TIERS, Facts
from .formats import compact, number, percent
from .plot import Axis, Bar, Plot, Point, Series

_MOST_BARS, _MOST_DOTS = 50, 31


def risk_distribution(facts: Facts) -> Plot | None:
    if not facts.histogram:
        return None
    # Where churn is rare, a few high risks would squeeze the rest into a corner: they share the last bar.
    parts = sorted(facts.histogram)
    running = list(accumulate(part.customers for part in parts))
    last = parts[bisect_left(running, 0.995 * running[-1])].number
    merged = math.ceil((last + 1) / _MOST_BARS)
    pooled = parts[-1].number // merged > last // merged
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for part in parts:
        counts[min(part.number, last) // merged][part.tier] += part.customers
    bars, width = [], merged / RISK_BINS
    for position, by_tier in sorted(counts.items()):
        left, right, bottom = position * width, min((position + 1) * width, 1), 0
        for tier in filter(by_tier.get, TIERS):
            upper = 1 if pooled and position == last // merged else right
            tip = f"{percent(left)} to {percent(upper)}: {number(by_tier[tier])} customers, {tier} tier"
            bars.append(Bar(tier, left, right, bottom, bottom + by_tier[tier], tip))
            bottom += by_tier[tier]
    x = Axis.covering((bar.right for bar in bars), _share)
    y = Axis.covering((bar.top for bar in bars), compact)
    title = "Probability of churn" + (f" (last bar: {_share(bars[-1].left)} and up)" if pooled else "")
    return Plot("Customers by probability of churn", title, x, y, bars=bars)


def trend(facts: Facts) -> Plot | None:
    nights = [night for night in facts.totals if night.customers]
    if len(nights) < 2:
        return None
    expected = [(n.score_date.toordinal(), (n.expected_churners or 0) / n.customers) for n in nights]
    realised = [
        (p.score_date.toordinal(), p.churn_rate) for p in facts.performance if p.churn_rate is not None
    ]
    series = [
        Series(name, style, points, dots=len(points) <= _MOST_DOTS)
        for name, style, points in (
            ("Expected", "main", expected),
            ("Actual, if not contacted", "second", realised),
        )
        if points
    ]
    x = Axis.of_dates(nights[0].score_date, nights[-1].score_date)
    y = Axis.covering((rate for _, rate in expected + realised), _share)
    return Plot("Churn rate by date", "Date", x, y, series)


def profit(facts: Facts) -> Plot | None:
    if not facts.profit_curve:
        return None
    best_contacts, best_profit = best_point(facts.profit_curve)
    # Far past the peak, the losses would flatten the part that matters.
    points = _until(facts.profit_curve, 2.5 * best_contacts or math.inf)
    tonight = (facts.on_the_list.flagged or 0, facts.on_the_list.expected_profit or 0)
    series = [
        Series("Best prospects first", "main", points),
        Series("Peak", "main", [(best_contacts, best_profit)], line=False, dots=True),
        Series("This list", "second", [tonight], line=False, dots=True),
    ]
    x, y = (Axis.covering(values, compact) for values in zip(*points, tonight, strict=True))
    return Plot("Expected gain against contacts", "Customers contacted", x, y, series)


def gains(facts: Facts) -> Plot | None:
    curve = facts.card.get("curves", {}).get("gains")
    if not curve:
        return None
    whole = Axis.covering([1], _share)
    series = [Series("By score", "main", curve), Series("At random", "reference", [(0, 0), (1, 1)])]
    return Plot("Share of churners reached", "Share of customers contacted", whole, whole, series)


def calibration(facts: Facts) -> Plot | None:
    points = [(said, seen) for said, seen, _ in facts.card.get("curves", {}).get("calibration", [])]
    if not points:
        return None
    both = Axis.covering(map(max, points), _share)
    series = [
        Series("Tenths of customers", "main", points, dots=True),
        Series("Perfect", "reference", [(0, 0), (both.high, both.high)]),
    ]
    return Plot("Observed churn against predicted", "Predicted churn", both, both, series)


def qini(facts: Facts) -> Plot | None:
    curve = facts.card.get("uplift", {}).get("curve")
    if not curve:
        return None
    by_effect, low, high, by_risk = (
        [(share, 1000 * kept) for share, kept in zip(curve["share"], curve[name], strict=True)]
        for name in ("uplift", "low", "high", "risk")
    )
    series = [
        Series("By effect", "main", by_effect),
        Series("By risk", "second", by_risk),
        Series("At random", "reference", [(0, 0), by_effect[-1]]),
    ]
    x, y = Axis.covering([1], _share), Axis.covering((kept for _, kept in low + high + by_risk), compact)
    return Plot("The Qini curve", "Share of customers contacted", x, y, series, band=low + high[::-1])


def effect_axis(campaign: Effect) -> Axis:
    return Axis.covering((campaign.effect_low, campaign.effect_high), lambda share: compact(share * 100))


def best_point(curve: Sequence[Point]) -> Point:
    return max(curve, key=lambda point: point[1])


def _until(curve: Sequence[Point], limit: float) -> list[Point]:
    kept = [point for point in curve if point[0] <= limit]
    if len(kept) < len(curve):
        (x0, y0), (x1, y1) = kept[-1], curve[len(kept)]
        kept.append((limit, y0 + (y1 - y0) * (limit - x0) / (x1 - x0)))
    return kept


def _share(value: float) -> str:
    return f"{value * 100:.4g}%"
