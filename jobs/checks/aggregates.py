"""Figures of a whole column that add up batch by batch, so that no step holds all of it."""

from collections import Counter
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn_models.data.columns import Column
from churn_models.data.frames import distinct

from .validation import Expectation

# The top 16 bits of a float32 are a logarithmic scale, true to within 1%, with the negatives in its upper half.
_BUCKETS = 1 << 16


class Aggregates:
    def __init__(self, column: Column) -> None:
        self.column = column
        self.present = 0
        self.examples: set[object] = set()  # enough to tell constant from varied, and every known level seen
        self.magnitudes: Counter[int] = Counter()

    def add(self, cleaned: pa.Array, encoded: NDArray[np.float64]) -> None:
        self.present += len(cleaned) - cleaned.null_count
        if self.column.kind == "category":
            values, indices = distinct(cleaned)
            seen = values.take(pc.unique(indices).drop_null())
            known = seen.filter(pc.is_in(seen, pa.array(self.column.levels, pa.string())))
            self.examples.update(known.to_pylist(), seen[:2].to_pylist())
        else:
            self.examples.update(value for value in pc.min_max(cleaned).as_py().values() if value is not None)
        if self.column.kind == "number":
            with np.errstate(over="ignore"):
                nonzero = encoded[np.abs(encoded) > 0].astype(np.float32)
            counts = np.bincount(nonzero.view(np.uint32) >> 16)
            self.magnitudes.update({int(bucket): int(counts[bucket]) for bucket in np.flatnonzero(counts)})

    def merge(self, other: Self) -> None:
        self.present += other.present
        self.examples |= other.examples
        self.magnitudes += other.magnitudes

    def summary_values(self, expectation: Expectation) -> tuple[pd.Series, int]:
        """A few values on which a table-level expectation gives the whole column's answer, and the rows behind it."""
        condition = expectation["kwargs"].get("row_condition")
        if not condition:
            return pd.Series(list(self.examples), dtype=object), self.present
        first = 0 if condition["operator"] == ">" else _BUCKETS // 2
        buckets = sorted(bucket for bucket in self.magnitudes if 0 <= bucket - first < _BUCKETS // 2) or [
            first
        ]
        running = np.cumsum([self.magnitudes[bucket] for bucket in buckets])
        median = np.uint32(buckets[np.searchsorted(running, running[-1] / 2)] << 16).view(np.float32)
        return pd.Series([float(median)]), int(running[-1])
