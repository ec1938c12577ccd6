"""What one contact costs and earns. Spark's workers import this, so it imports nothing."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Offer:
    cost: float
    acceptance_rate: float

    def expected_profit(self, probability: Any, customer_value: Any) -> Any:
        """Of numbers, arrays or SQL columns."""
        return probability * self.acceptance_rate * customer_value - self.cost
