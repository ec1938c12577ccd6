"""What a backtest found."""

import datetime as dt
from dataclasses import dataclass, field

import pandas as pd

LISTS = {"model": "Model", "rule": "One-column rule", "random": "Random list"}


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval."""

    value: float
    low: float
    high: float

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


@dataclass(frozen=True)
class Figures:
    """Of one list's contacts whose outcome is known."""

    contacts: int
    churners: int
    repeats: int  # further contacts with a churner who is already counted
    per_100: Estimate  # churners among 100 contacts
    worth: Estimate | None  # of all the churners
    profit: Estimate | None  # of all the contacts

    @property
    def worth_per_100(self) -> float | None:
        return 100 * self.worth.value / self.contacts if self.worth else None


@dataclass(frozen=True)
class Training:
    as_of: dt.date
    promoted: bool
    verdict: str


@dataclass(frozen=True)
class ReplayedDate:
    date: dt.date
    trained_as_of: dt.date  # the champion
    rule: str  # that model's best one-column rule, in words
    refusal: str | None = None  # why the date has no list
    contacts: int = 0
    has_outcome: bool = False
    lists: dict[str, Figures] = field(default_factory=dict)
    auc: dict[str, float] = field(default_factory=dict)  # of the model and the rule

    @property
    def why_no_figures(self) -> str:
        return "refused" if self.refusal else "no outcome yet" if not self.has_outcome else "nobody listed"


@dataclass(frozen=True)
class Backtest:
    name: str
    churn_meaning: str
    currency: str
    dates: list[ReplayedDate]
    trainings: list[Training]
    totals: dict[str, Figures]  # by list. Empty while no outcome is known
    lead: Estimate | None  # of the model over the rule, in churners among 100 contacts
    worth_lead: Estimate | None  # and in what those are worth
    notes: list[str]  # what a reader must know to judge the figures
    contacts: pd.DataFrame  # a row per date, list and customer

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(date.rule for date in self.dates))
