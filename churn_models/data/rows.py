"""Encoded training rows, in an order that does not depend on the order they came in, and their folds."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Integers, Mask
from ..errors import DataError
from .frames import as_array, as_text

FOLDS = 5
NO_FOLD = -1  # a customer who was not trained on, so no model has to leave them out
EVERY_FOLD = (NO_FOLD, *range(FOLDS))
# Changing this key moves customers between folds, so saved models would score customers they trained on.
FOLD_KEY = "churn-model-fold"


def hash_ids(ids: Any) -> NDArray[np.uint64]:
    text = as_text(as_array(ids)).fill_null("").to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(text, hash_key=FOLD_KEY, categorize=False))


def folds_of(ids: Any) -> Integers:
    """Each id's fold, from 0 to 4. The ids 7, 7.0 and "7" are the same customer."""
    return (hash_ids(ids) % FOLDS).astype(np.int64)


@dataclass(frozen=True)
class Rows:
    matrix: Floats
    level_counts: list[int]
    labels: Integers
    weights: Floats  # with a mean of 1
    customers: NDArray[np.uint64]  # a stable hash of the id
    dates: NDArray[np.datetime64] | None
    source: Integers  # each row's position in the caller's frame

    @classmethod
    def build(
        cls,
        matrix: Floats,
        level_counts: list[int],
        labels: Integers,
        *,
        weights: Any = None,
        ids: Any = None,
        dates: NDArray[np.datetime64] | None = None,
    ) -> Self:
        weights = np.ones(len(labels)) if weights is None else np.asarray(weights, dtype=float)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise DataError("Row weights must be finite, never negative and not all zero.")
        content = _row_hashes(pd.DataFrame(matrix, copy=False))
        content = _row_hashes(pd.DataFrame({"x": content, "date": 0 if dates is None else dates}))
        if ids is None:
            # Rows that happen to be alike are still different customers.
            alike = pd.Series(labels).groupby([content, labels]).cumcount()
            customers = _row_hashes(pd.DataFrame({"x": content, "label": labels, "repeat": alike}))
        else:
            customers = hash_ids(ids)
        order = np.lexsort((weights, labels, content, customers))
        order = order[weights[order] > 0]
        source = np.arange(len(labels))
        rows = cls(matrix, level_counts, labels, weights, customers, dates, source).take(order)
        return replace(rows, weights=rows.weights / rows.weights.mean())

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: Mask | Integers) -> Self:
        return replace(
            self,
            matrix=self.matrix[chosen],
            labels=self.labels[chosen],
            weights=self.weights[chosen],
            customers=self.customers[chosen],
            dates=None if self.dates is None else self.dates[chosen],
            source=self.source[chosen],
        )

    @property
    def folds(self) -> Integers:
        return (self.customers % FOLDS).astype(np.int64)

    def rarer_class(self, among: Mask | slice = slice(None)) -> int:
        return int(np.bincount(self.labels[among], minlength=2).min())

    def counts(self) -> str:
        return f"{self.labels.sum():,} churners and {len(self) - self.labels.sum():,} who stayed"


def _row_hashes(frame: pd.DataFrame) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(frame, index=False), dtype=np.uint64)
