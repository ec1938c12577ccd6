"""What a simulation is told: its size, its dates, and the changes planted in it."""

import datetime as dt
from dataclasses import dataclass

WEEKS = 78  # of snapshots before the last: 18 months
HORIZON_WEEKS = 4
HORIZON_DAYS = 7 * HORIZON_WEEKS


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """`customers` is roughly how many subscribe on the last day, `end`.

    `campaign_effect` is the share of the risk that a contact takes away, for one horizon. From `drift_from`
    on, buffering_minutes rises and nothing else changes. From `new_cause_from` on, customers leave over
    buffering and price, and no longer for the earlier reasons.
    """

    end: dt.date
    customers: int = 5000
    seed: int = 0
    campaign_effect: float = 0.5
    drift_from: dt.date | None = None
    new_cause_from: dt.date | None = None

    def date_of(self, week: int) -> dt.date:
        return self.end - dt.timedelta(weeks=WEEKS - week)
