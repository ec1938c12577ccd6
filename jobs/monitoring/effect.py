"""Whether the campaign worked: churn of flagged against control, from the night that each customer entered."""

import math

from ..store.contacts import Contacts
from ..store.records import Effect


def measure_effects(contacts: Contacts) -> None:
    arms, effects = contacts.arms(), []
    for (campaign, arm), (flagged, flagged_churners, first, last) in arms.items():
        if arm == "flagged" and (campaign, "control") in arms:
            control, control_churners, control_first, control_last = arms[campaign, "control"]
            effect, low, high = newcombe_interval(control_churners, control, flagged_churners, flagged)
            effects.append(
                Effect(
                    campaign=campaign,
                    first_date=min(first, control_first),
                    last_date=max(last, control_last),
                    flagged=flagged,
                    control=control,
                    flagged_churn_rate=flagged_churners / flagged,
                    control_churn_rate=control_churners / control,
                    effect=effect,
                    effect_low=low,
                    effect_high=high,
                )
            )
    contacts.replace_effects(effects)


def newcombe_interval(hits_a: int, size_a: int, hits_b: int, size_b: int) -> tuple[float, float, float]:
    """Rate a less rate b, with a 95% interval that holds for small groups and rare churn."""
    from scipy.stats import binomtest  # slow to import, and most nights have no outcome to measure

    a, b = hits_a / size_a, hits_b / size_b
    a_low, a_high = binomtest(hits_a, size_a).proportion_ci(method="wilson")
    b_low, b_high = binomtest(hits_b, size_b).proportion_ci(method="wilson")
    return a - b, a - b - math.hypot(a - a_low, b_high - b), a - b + math.hypot(a_high - a, b - b_low)
