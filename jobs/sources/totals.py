"""Features of what adds up over a customer's events: active days, rows and the amount."""

import math
from dataclasses import dataclass

from sqlalchemy import func

from churn_models.data.words import singular

from .statement import Expr, when
from .timeline import Catalog, Timeline
from .wording import CHANGE, IF_ZERO, NUMBER, VALUE, either, words_of

WINDOWS = (7, 30, 90, 180)
HALF_LIVES = (10, 30, 90, 270)
HALF_LIVES_COUNTED = 10  # older days weigh next to nothing, and PostgreSQL fails where a weight underflows
RECENT = 90


@dataclass(frozen=True)
class Measure:
    """Something that adds up over days, with its words."""

    name: str
    what: str
    unit: str
    topic: str
    said: str = VALUE  # a total of it, in a sentence

    @property
    def against_most(self) -> tuple[str, str]:
        sides = "<lower/higher>" if self.unit == "amount" else "<fewer/more>"
        return either(f"{sides} {self.what} lately than most customers")


def add_totals(catalog: Catalog, days: Timeline, measure: Measure, value: Expr, tenure: Expr) -> Expr:
    """Windows, trends and decay. Returns the total."""
    name, what, unit, topic, said = measure.name, measure.what, measure.unit, measure.topic, measure.said
    add, ratio, total = catalog.add, catalog.rows.sql.ratio, days.sum(name, value)
    none = f"{catalog.silence}{IF_ZERO}no {what if unit == 'amount' else catalog.nouns.many}"
    # Buying more is no reason to give. The trees read it as a sign of someone who seldom buys.
    sides = slice(1 if catalog.nouns.are_purchases else 2)
    for window in WINDOWS:
        text, within = f"{what} in the last {window} days", f"in {window} days"
        of_days = said.replace(VALUE, f"{NUMBER} of the last {window} days")
        sentences = f"{none} {within}", of_days if unit == "days" else f"{said} {within}"
        add(f"{name}_{window}d", text, unit, days.sum(name, value, window), topic, *sentences)
    add(
        name if name == "active_days" else f"{name}_total",
        f"{what} in all",
        unit,
        total,
        topic,
        f"{said} so far",
    )
    # A month is added, so that one visit yesterday is not a rate of thirty a month.
    rate, text = ratio(30 * total, tenure + 30), f"{what} per 30 days since the first"
    # Nobody says "on 0.2 days a month".
    monthly = f"{{>1}}{said} a month", *either(f"{catalog.nouns.many} <less/more> often than most customers")
    add(f"{name}_per_month", text, unit, rate, topic, *monthly, label=f"{what} per month")
    for window in (30, RECENT):
        recent, both = days.sum(name, value, window), days.sum(name, value, 2 * window)
        text, trend = f"{what} in the last {window} days", f"{topic} trend"
        changed = either(f"{text}: {CHANGE} <less/more> than in the {window} before", 0)[sides]
        difference, label = f"{text}, less the {window} days before", f"change in {what} over {window} days"
        add(f"{name}_trend_{window}d", difference, unit, 2 * recent - both, trend, *changed, label=label)
        share = ratio(recent * tenure, total * when(tenure < window, tenure, window))
        moved = f"{none} in {window} days", *either(f"{text}: {CHANGE} <below/above> their usual", 1)[sides]
        add(f"{name}_vs_usual_{window}d", f"{text}, against the usual", "share", share, trend, *moved)
    for half_life in HALF_LIVES:
        decayed = decayed_sum(catalog, days, name, value, half_life)
        text, label = (
            f"{what}, counting half after {half_life} days",
            f"recent {what} (about {half_life} days)",
        )
        add(f"{name}_decayed_{half_life}d", text, unit, decayed, topic, *measure.against_most, label=label)
    return total


def damped(days: Timeline, name: str) -> Expr:
    """The logarithm of a day's total, so that one huge day does not outweigh many usual ones."""
    return days.carry(f"log_{name}", func.ln(1 + days.rows[name]))


def add_pace(
    catalog: Catalog, days: Timeline, measure: Measure, value: Expr, tenure: Expr, *, is_damped: bool = False
) -> None:
    """Decay on the scale of the horizon. A rate does not count the days before the customer's first."""
    name, what = measure.name, measure.what
    if is_damped:
        name, what = f"log_{name}", f"{what} (log of each day's)"
    horizon, said = catalog.horizon_days, (measure.topic, *measure.against_most)
    for half_life in (horizon, 3 * horizon):
        decayed = decayed_sum(catalog, days, name, value, half_life)
        text, about = f"counting half after {half_life} days", f"(about {half_life} days)"
        if is_damped:
            label = f"usual recent {measure.what} {about}"
            catalog.add(f"{name}_decayed_{half_life}d", f"{what}, {text}", "", decayed, *said, label=label)
        counted = when(tenure < HALF_LIVES_COUNTED * half_life, tenure, HALF_LIVES_COUNTED * half_life)
        known_days = (1 - _weight(catalog, counted, half_life)) * mean_life(half_life)
        rate, label = catalog.rows.sql.ratio(decayed, known_days + horizon), f"pace of {measure.what} {about}"
        catalog.add(f"{name}_rate_{half_life}d", f"{what} per day, {text}", "", rate, *said, label=label)


def mean_life(half_life: int) -> float:
    """The sum of the weights of all past days."""
    return round(half_life / math.log(2), 3)


def decayed_sum(catalog: Catalog, days: Timeline, name: str, value: Expr, half_life: int) -> Expr:
    weight = _weight(catalog, days.days_ago, half_life)
    return days.sum(f"{name}_decay{half_life}", value * weight, HALF_LIVES_COUNTED * half_life)


def _weight(catalog: Catalog, days_ago: Expr, half_life: int) -> Expr:
    return func.exp(catalog.rows.sql.number(days_ago) * round(-math.log(2) / half_life, 6))


def add_amounts(
    catalog: Catalog, days: Timeline, active: Expr, is_last: Expr, events: Expr, tenure: Expr
) -> None:
    rows, add, ratio, column = catalog.rows, catalog.add, catalog.rows.sql.ratio, catalog.rows.source.amount
    amount = rows.value(column or "")
    spend = days.measure("spend", func.sum(when(amount > 0, amount, 0)))
    is_spend, one = catalog.nouns.are_purchases, catalog.nouns.one
    what = "spend" if is_spend else f"{one} {words_of(column or '')}"
    said = f"spent {VALUE}" if is_spend else f"{what} of {VALUE}"
    measure = Measure("spend", what, "amount", "spend", said)
    total = add_totals(catalog, days, measure, spend, tenure)
    add_pace(catalog, days, measure, damped(days, "spend"), tenure, is_damped=True)
    for name, per, value in (
        ("spend_per_event", f"per {singular(catalog.nouns.counted)}", ratio(total, events)),
        ("spend_per_day", "per active day", ratio(total, days.sum("active_days", active))),
        (
            "spend_last_day",
            "on the last active day",
            days.total("last_spend", func.max(when(is_last, spend))),
        ),
        ("spend_best_day", "on the highest day", days.total("top_spend", func.max(spend))),
    ):
        add(name, f"{what} {per}", "amount", value, "day's size", f"{said} {per}")

    refund, lately = (
        days.measure("refund", func.sum(when(amount < 0, -amount, 0))),
        f"in the last {RECENT} days",
    )
    refund_days, none = days.sum("refund_days", when(refund > 0, 1), RECENT), f"{IF_ZERO}no refunds {lately}"
    said = f"refunds on {NUMBER} of the last {RECENT} days"
    add(f"refund_days_{RECENT}d", f"days with a refund {lately}", "days", refund_days, "refunds", none, said)
    refunded, said = days.sum("refund", refund, RECENT), f"{VALUE} refunded {lately}"
    add(f"refunded_{RECENT}d", f"{what} refunded {lately}", "amount", refunded, "refunds", none, said)
    share, said = ratio(days.sum("refund", refund), total), f"{VALUE} of {what} was refunded"
    add(
        "refunded_share",
        f"share of {what} refunded",
        "share",
        share,
        "refunds",
        f"{IF_ZERO}no refunds so far",
        said,
    )
    since = days.total("refund_recency", func.min(when(refund > 0, days.days_ago)))
    add(
        "refund_recency_days",
        "days since the last refund",
        "days",
        since,
        "refunds",
        f"{{<typical}}last refund {VALUE} ago",
    )
