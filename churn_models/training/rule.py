"""The best one-column rule: what a team could do without a model, by sorting its customers on one column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..data.columns import Column
from ..data.numeric_view import NumericView
from ..data.rows import Rows
from ..metrics import auc

_ORDERS = {"number": ("lowest first", "highest first"), "date": ("latest first", "earliest first")}


@dataclass(frozen=True)
class Rule:
    column: str
    highest_first: bool = True  # of the encoded values, in which a date is its age in days
    missing_first: bool = False
    rates: Sequence[float] = ()  # of a category: each code's churn rate less the overall one

    @classmethod
    def best(cls, rows: Rows, names: list[str]) -> Self:
        """By AUC. A category of many levels is judged on rates from other customers, or it would always win."""
        view, matrix = NumericView.fit_transform(rows)

        def candidates() -> Iterator[tuple[float, Self]]:
            for position, name in enumerate(names):
                values = matrix[:, position]
                if position in view.rates:
                    yield (
                        auc(rows.labels, values, weights=rows.weights),
                        cls(name, rates=view.rates[position]),
                    )
                    continue
                has_gaps = bool(np.isnan(values).any())
                for missing_first in (False, True) if has_gaps else (False,):
                    rule = cls(name, missing_first=missing_first)
                    area = auc(rows.labels, rule.scores(values), weights=rows.weights)
                    yield area, rule
                    yield (
                        1 - area,
                        cls(name, highest_first=False, missing_first=has_gaps and not missing_first),
                    )

        return max(candidates(), key=lambda candidate: candidate[0])[1]

    @classmethod
    def of(cls, card: Mapping[str, Any]) -> Self:
        return cls(**{field.name: card["rule"][field.name] for field in fields(cls)})

    def scores(self, encoded: Floats) -> Floats:
        """For the column as the model's encoder gives it. The highest is the riskiest. They are no probabilities."""
        if self.rates:
            return np.take(self.rates, encoded.astype(np.intp))
        signed = encoded if self.highest_first else -encoded
        return np.where(np.isnan(signed), np.inf if self.missing_first else -np.inf, signed)

    def order_in_words(self, column: Column) -> str:
        if self.rates:
            riskiest = [*column.levels, "rare values", "missing values"][int(np.argmax(self.rates))]
            return f"{riskiest} first, and the rest by their churn rates"
        return "missing first, then " * self.missing_first + _ORDERS[column.kind][self.highest_first]
