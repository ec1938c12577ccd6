"""Features of when a customer's events happen: recency, and the gaps between active days."""

from itertools import product

from sqlalchemy import func, literal

from .statement import Expr, when
from .timeline import Catalog, Timeline
from .totals import RECENT, decayed_sum, mean_life
from .wording import IF_ZERO, VALUE, either

YEAR = 365


def add_rhythm(catalog: Catalog, days: Timeline, is_active: Expr, is_last: Expr) -> Expr:
    """Recency, and the gaps between active days. Returns the tenure."""
    add, ratio, horizon = catalog.add, catalog.rows.sql.ratio, catalog.horizon_days
    many, one, silence = catalog.nouns.many, catalog.nouns.one, catalog.silence
    active, ago = days.carry("is_active", is_active), days.days_ago
    previous = func.lag(days.day).over(partition_by=[days.customer, is_active], order_by=days.day)
    gap = days.carry("gap", when(is_active == 1, catalog.rows.sql.number(days.day - previous)))
    recency = days.total("recency", func.min(when(active == 1, ago)))
    tenure = days.total("tenure", func.max(when(active == 1, ago)))
    usual, longest = days.total("mean_gap", func.avg(gap)), days.total("longest_gap", func.max(gap))
    variance = days.total("mean_squared_gap", func.avg(gap * gap)) - usual * usual
    recent = days.total("recent_gap", func.avg(when(ago <= 2 * RECENT, gap)))
    silent = days.sum("silent_days", when(gap > horizon, gap - horizon))

    # A recent ticket and one ticket in 90 days are one reason. A late purchase and few purchases are two.
    topic = "recency" if catalog.decides_churn else "activity"
    did = "bought" if catalog.nouns.are_purchases else one
    its_recency, its_gap = catalog.full_name("recency_days"), catalog.full_name("usual_gap_days")
    overdue = f"last {did} {{{its_recency}}} ago, usually every {{{its_gap}}}"
    said = f"{silence}{{>{its_gap}}}{overdue}", f"{silence}last {did} {VALUE} ago"
    add("recency_days", f"days since the last {one}", "days", recency, topic, *said)
    add("tenure_days", f"days since the first {one}", "days", tenure, "tenure", f"first {did} {VALUE} ago")
    between, lately = f"between {many}", f"in the last {2 * RECENT} days"
    add("usual_gap_days", f"usual days {between}", "days", usual, "gaps", f"usually {VALUE} {between}")
    add(
        "recent_gap_days",
        f"usual days {between} {lately}",
        "days",
        recent,
        "gaps",
        f"lately {VALUE} {between}",
    )
    add(
        "longest_gap_days",
        f"longest gap {between}",
        "days",
        longest,
        "gaps",
        f"longest gap {between} was {VALUE}",
    )
    last = days.total("last_gap", func.max(when(is_last, gap)))
    add("last_gap_days", f"last gap {between}", "days", last, "gaps", f"last gap {between} was {VALUE}")
    text, said = (
        f"time since the last {one}",
        (f"{silence}{{>1}}{overdue}", f"{silence}{{>1}}no {many} for {VALUE} times their usual gap"),
    )
    add("recency_vs_usual_gap", f"{text}, in usual gaps", "ratio", ratio(recency, usual), topic, *said)
    text, record = (
        f"{text}, against the longest gap",
        f"{silence}{{>1}}has never gone this long with no {many}",
    )
    add("recency_vs_longest_gap", text, "ratio", ratio(recency, longest), topic, record)
    spread = ratio(func.sqrt(when(variance < 1e-6, 0, variance)), usual)
    text = f"how much the gaps {between} vary, against their mean"
    said = either(f"gaps {between} are <more/less> regular than for most customers")
    add("gap_irregularity", text, "ratio", spread, "regularity", *said, label=f"irregularity of {many}")
    text, label = f"share of past days that began {horizon} days with no {many}", f"long breaks in {many}"
    breaks = f"{{>0}}has gone over {horizon} days with no {many} before"
    add("silent_share", text, "share", ratio(silent, tenure), "gaps", breaks, label=label)
    _add_steadiness(catalog, days, is_active)
    year_ago = when(
        tenure > YEAR - horizon, days.sum("active_a_year_ago", when(ago > YEAR - horizon, active), YEAR)
    )
    text, label = f"days with {many} in the coming {horizon} days, a year ago", f"days with {many} a year ago"
    said = f"{IF_ZERO}no {many} at this time last year", f"{many} on {VALUE} at this time last year"
    add("active_days_a_year_ago", text, "days", year_ago, "season", *said, label=label)
    return tenure


def _add_steadiness(catalog: Catalog, days: Timeline, is_active: Expr) -> None:
    """Each active day covers the days after it, so that a burst of visits counts little more than one."""
    horizon, many, active = catalog.horizon_days, catalog.nouns.many, days.carry("is_active", is_active)
    following = days.carry("days_to_next", days.following(apart=is_active) - days.day)
    until = when(following < days.days_ago, following, days.days_ago)
    said = either(f"{many} have been <less/more> steady than for most customers")

    def add(name: str, which: str, reach: int, half_life: int, every: Expr) -> None:
        covered = when(active == 1, when(until < reach, until, reach))
        share = catalog.rows.sql.ratio(
            decayed_sum(catalog, days, f"covered{reach}", covered, half_life), every
        )
        within = f"within {reach} days after any {catalog.nouns.one}"
        text = f"share of {which} {within}, counting half after {half_life} days"
        label = f"steady {many} ({reach} of {half_life} days)"
        catalog.add(
            f"{name}_{reach}d_decayed_{half_life}d", text, "share", share, "activity", *said, label=label
        )

    for reach, half_life in product((max(horizon // 4, 1), horizon), (2 * horizon, 6 * horizon)):
        since_the_first = decayed_sum(catalog, days, "days", when(active == 1, until), half_life)
        add("covered", "their days", reach, half_life, since_the_first + horizon)
    reaches = sorted({max(horizon // part, 1) for part in (10, 4, 2)})
    for reach, half_life in product(reaches, (horizon, 3 * horizon)):
        add("steady", "all days", reach, half_life, literal(mean_life(half_life)))
