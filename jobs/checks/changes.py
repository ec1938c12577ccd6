"""Measures of how the same customers changed between two snapshots, and how much change is usual."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from churn_models.arrays import Floats

CHANGES_FILE = "changes.json"
LEAST_CUSTOMERS = 30
JUMP_ODDS, JUMP_POINTS = 3, 0.05  # a jump is at least both
ENOUGH_NIGHTS, SIMILAR_GAP = 3, 2
ASSUMED_GAP_DAYS = 7
QUIET_SHARE, TWO_LOADS_DAYS = 0.1, 65


@dataclass(frozen=True)
class Change:
    measure: str  # the name of its check
    size: float  # 0 is no change
    gap_days: int
    customers: int = 0  # that it was measured on


@dataclass(frozen=True)
class Rule:
    allowed: float  # even where no change is usual
    assumed: float  # the usual size, while neither nights nor history tell it
    is_share: bool = True  # at most 1
    grows_with_gap: bool = True
    is_seasonal: bool = False  # it can step with the calendar, which recent nights may not have seen


RULES = {
    "same_customers": Rule(allowed=0.2, assumed=0.15),
    "score_correlation": Rule(allowed=0.25, assumed=0.25),
    "score_level": Rule(allowed=0.3, assumed=0.15, is_share=False, is_seasonal=True),
    "score_jumps": Rule(allowed=0.06, assumed=0.15),
    "do_not_contact": Rule(allowed=0.05, assumed=0.02),
    "fresh_rows": Rule(allowed=0.05, assumed=0, grows_with_gap=False),
}
DEPENDS_ON_THE_MODEL = ("score_level", "score_jumps")


def log_odds(probabilities: Any) -> Floats:
    bounded = np.clip(np.asarray(probabilities, float), 1e-9, 1 - 1e-9)
    return np.asarray(np.log(bounded / (1 - bounded)))


def customer_changes(shared: int, most_shared: float, gap_days: int) -> Iterator[Change]:
    """`most_shared` is how many would be shared if the smaller snapshot were all in the larger."""
    if most_shared >= LEAST_CUSTOMERS:
        yield Change("same_customers", max(1 - shared / most_shared, 0), gap_days, round(most_shared))


def score_changes(before: Floats, after: Floats, gap_days: int) -> Iterator[Change]:
    """Between one model's probabilities for the same customers."""
    if len(before) < LEAST_CUSTOMERS:
        return
    earlier, later = log_odds(before), log_odds(after)
    sizes = {
        "score_level": abs(log_odds(after.mean()) - log_odds(before.mean())),
        "score_jumps": np.mean(
            (abs(later - earlier) > math.log(JUMP_ODDS)) & (abs(after - before) > JUMP_POINTS)
        ),
    }
    if np.ptp(earlier) and np.ptp(later):
        sizes["score_correlation"] = np.clip(1 - np.corrcoef(earlier, later)[0, 1], 0, 1)
    for measure, size in sizes.items():
        yield Change(measure, float(size), gap_days, len(before))


def limit_for(tonight: Change, nights: Sequence[Change], history: Sequence[Change]) -> float:
    """Twice the usual change over this gap, plus what is always allowed, plus sampling noise."""
    rule = RULES[tonight.measure]

    def repeated(size: float, times: float) -> float:
        return 1 - (1 - size) ** times if rule.is_share else size * times

    def over_tonights_gap(change: Change) -> float:
        """A shorter gap is not given less: data that is loaded weekly changes on one night of the seven."""
        return repeated(change.size, max(gap / max(change.gap_days, 1), 1) if rule.grows_with_gap else 1)

    gap = max(tonight.gap_days, 1)
    nights = [one for one in nights if one.measure == tonight.measure and one.gap_days <= SIMILAR_GAP * gap]
    history = [one for one in history if one.measure == tonight.measure]
    learned = history or [Change(tonight.measure, rule.assumed, ASSUMED_GAP_DAYS)]
    usual = expected = statistics.median(map(over_tonights_gap, learned))
    if len(nights) >= ENOUGH_NIGHTS:
        usual = sorted(map(over_tonights_gap, nights))[
            -2
        ]  # so that one accepted change does not become usual
        # Nights with almost no change may be waiting for a weekly or monthly load.
        is_quiet = usual < QUIET_SHARE * expected * min(gap / max(learned[0].gap_days, 1), 1)
        if (is_quiet and sum(one.gap_days for one in nights) < TWO_LOADS_DAYS) or (
            rule.is_seasonal and history
        ):
            usual = max(usual, expected)
    twice = repeated(usual, 2)
    limit = 1 - (1 - twice) * (1 - rule.allowed) if rule.is_share else twice + rule.allowed
    share = min(limit, 0.5)
    return limit + 3 * math.sqrt(share * (1 - share) / max(tonight.customers, 1))
