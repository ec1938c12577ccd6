"""What one contact costs and earns, by which the workers tell who is worth one."""

from dataclasses import dataclass

import numpy as np

from churn_models.arrays import Floats


@dataclass(frozen=True)
class Offer:
    cost: float | None
    acceptance_rate: float  # the share of would-be churners whom it keeps
    has_value: bool
    by_effect: bool  # each customer's own uplift takes the place of that share
    explore_share: float
    by_value: bool = False  # even with no cost, since the value is our estimate of what is at stake

    def expected_profit(self, risk: Floats, uplift: Floats, value: Floats) -> Floats:
        if self.cost is None:
            return np.full(len(risk), np.nan)
        kept = _kept(uplift, value) if self.by_effect else risk * self.acceptance_rate * value
        return kept - self.cost

    @property
    def tested_only(self) -> bool:
        """Whether customers unlike those in the experiment wait to be explored. So they do after contact did harm."""
        return self.by_effect or self.acceptance_rate < 0

    @property
    def must_pay(self) -> bool:
        """Whether only a positive `merit` is worth a contact, whatever the risk."""
        return self.cost is not None or self.by_effect

    def merit(self, risk: Floats, uplift: Floats, value: Floats) -> Floats:
        """What customers are ranked by."""
        if self.cost is not None:
            return self.expected_profit(risk, uplift, value)
        if self.by_effect:
            return _kept(uplift, value) if self.has_value else uplift
        return risk * value if self.by_value else risk


def _kept(uplift: Floats, value: Floats) -> Floats:
    """Driving away a customer who loses money is no gain."""
    return uplift * np.maximum(value, 0)
