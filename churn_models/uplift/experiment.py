"""The rows of a randomised experiment, and the means that can be taken over them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Integers, Mask
from ..data.rows import FOLDS
from ..errors import DataError

Z_95 = 1.96
FEWEST_CUSTOMERS, FEWEST_PER_ARM, FEWEST_PER_OUTCOME = 500, 100, 50


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error

    @property
    def low(self) -> float:
        return self.value - Z_95 * self.error

    @property
    def high(self) -> float:
        return self.value + Z_95 * self.error

    def to_dict(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high}


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """Who was treated."""

    matrix: Floats  # as the encoder gives it, from before the treatment
    level_counts: list[int]
    customers: NDArray[np.uint64]  # a stable hash of the id
    treated: Mask
    propensity: Floats  # each row's chance of being treated, above 0 and below 1

    def __len__(self) -> int:
        return len(self.treated)

    @property
    def folds(self) -> Integers:
        return (self.customers % FOLDS).astype(np.int64)

    @property
    def arm_weights(self) -> Floats:
        """Under these, each arm stands for all the rows."""
        return 1 / np.where(self.treated, self.propensity, 1 - self.propensity)

    def mean(self, values: Floats) -> Estimate:
        """Its error allows for several rows of one customer."""
        mean = float(values.mean())
        totals = np.bincount(self._customer_numbers, values - mean)
        return Estimate(mean, float(np.sqrt(np.square(totals).sum()) / len(values)))

    @cached_property
    def _customer_numbers(self) -> Integers:
        return np.asarray(pd.factorize(self.customers)[0])


@dataclass(frozen=True, kw_only=True)
class Experiment(Assignment):
    """Who was treated, and who churned."""

    churned: Mask
    risk: Floats  # if left alone, from a model that did not train on the row's customer

    @classmethod
    def of(cls, assignment: Assignment, churned: Mask, risk: Floats) -> Self:
        given = {field.name: getattr(assignment, field.name) for field in fields(Assignment)}
        return cls(**given, churned=churned, risk=risk)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _ROW_FIELDS
        }
        return replace(parts[0], **arrays)

    def take(self, rows: Mask | Integers) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in _ROW_FIELDS}
        return replace(self, **arrays)

    @cached_property
    def kept(self) -> Floats:
        """Expected churn less actual churn. Taking out what the risk explains removes noise, and adds no bias."""
        risk, churned = self.risk - self.risk.mean(), self.churned - self.churned.mean()
        return np.asarray(risk * (risk @ churned) / max(risk @ risk, 1e-12) - churned)

    @cached_property
    def effects(self) -> Floats:
        """A very noisy but unbiased measure of each row's uplift. Its mean over any group is the group's effect."""
        return np.asarray(np.where(self.treated, 1, -1) * self.arm_weights * self.kept)

    def gain(self, chosen: Mask) -> Estimate:
        """A point of the Qini curve: churners kept per customer, if only the chosen are contacted."""
        return self.mean(self.effects * chosen)

    def qini(self, order: Floats, rival: Floats | float = 0.5) -> Estimate:
        """The area between the curves of two orders, which `places` gives. The default rival is a random order."""
        return self.mean((self.effects - self.effects.mean()) * (rival - order))


_ROW_FIELDS = ("matrix", "customers", "treated", "propensity", "churned", "risk")


def places(scores: Floats, groups: Integers | None = None) -> Floats:
    """From near 0 for the highest score to near 1 for the lowest, within each group. Ties share a place."""
    grouped = pd.Series(-scores).groupby(np.zeros(len(scores)) if groups is None else groups)
    return np.asarray((grouped.rank() - 0.5) / grouped.transform("size"))


def require_enough(customers: NDArray[np.uint64], treated: Mask, churned: Mask) -> None:
    contacted, control = (len(pd.unique(customers[arm])) for arm in (treated, ~treated))
    churners = int(churned.sum())
    if (
        len(pd.unique(customers)) < FEWEST_CUSTOMERS
        or min(contacted, control) < FEWEST_PER_ARM
        or min(churners, len(churned) - churners) < FEWEST_PER_OUTCOME
    ):
        raise DataError(
            f"The experiment is too small to learn each customer's uplift: it has outcomes for {contacted:,} "
            f"treated and {control:,} control customers, with {churners:,} churners. It needs {FEWEST_CUSTOMERS} "
            f"customers, with {FEWEST_PER_ARM} in each group, {FEWEST_PER_OUTCOME} who churned and "
            f"{FEWEST_PER_OUTCOME} who stayed."
        )
