"""Everyone who will ever subscribe, with the traits that stay the same for as long as they do."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

FEES = {"Basic": 9.0, "Standard": 15.0, "Premium": 24.0}
WEEKLY_ARRIVALS = 0.023  # as a share of the subscribers, which about makes up for those who cancel

Array = NDArray[Any]


@dataclass(frozen=True)
class Population:
    ids: Array
    joined_day: Array  # from the simulation's first day
    plan: Array
    monthly_fee: Array
    region: Array
    channel: Array
    do_not_contact: Array
    connection: Array  # how poor it is. The warehouse sees only the consequences

    @classmethod
    def draw(cls, customers: int, weeks: int, random: np.random.Generator) -> Self:
        earlier = -1 - random.exponential(400, round(0.75 * customers)).astype(np.int64)
        later = random.integers(0, 7 * weeks, round(WEEKLY_ARRIVALS * customers * weeks))
        size = len(earlier) + len(later)

        def pick(shares: dict[str, float]) -> Array:
            return random.choice(list(shares), size, p=list(shares.values()))

        plan = pick({"Basic": 0.4, "Standard": 0.4, "Premium": 0.2})
        return cls(
            ids=np.char.mod("C%06d", random.permutation(size) + 1),
            joined_day=np.concatenate([earlier, later]),
            plan=plan,
            monthly_fee=np.select([plan == name for name in FEES], list(FEES.values())),
            region=pick({"North": 0.3, "South": 0.25, "East": 0.25, "West": 0.2}),
            channel=pick({"Search": 0.45, "Referral": 0.3, "Phone bundle": 0.25}),
            do_not_contact=random.random(size) < 0.05,
            connection=random.normal(size=size),
        )
