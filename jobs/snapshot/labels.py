"""Reading labels, for training and for outcomes. NULL or blank is "not known yet", never "stayed"."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from churn_models.data.frames import column_at, distinct, normalise
from churn_models.data.values import as_dates, truth_of

from ..errors import DataRefused
from ..settings import DataSettings
from ..sources.columns import require_columns
from ..sources.queries import Queries
from ..warehouse.types import IdType
from .ids import read_ids

MOST_VALUES_SHOWN = 6  # a column with more is no label, and may hold customers' data


def meaning(value: str | None) -> str | bool | None:
    """One key for all the spellings of a value: Yes, true and 1 are alike."""
    truth = truth_of(value or "")
    return (normalise(value or "") or None) if truth is None else truth


def read_labels(array: pa.Array, positive: str) -> pa.Array:
    values, indices = distinct(array)
    churned = meaning(positive)
    keys = map(meaning, values.to_pylist())
    return pa.array([None if key is None else key == churned for key in keys], pa.bool_()).take(indices)


def is_unfamiliar(array: pa.Array, known: Iterable[str | None]) -> pa.Array:
    """Where a label is neither blank nor a spelling of a known value."""
    values, indices = distinct(array)
    keys = {None, *map(meaning, known)}
    unfamiliar = pa.array([meaning(value) not in keys for value in values.to_pylist()], pa.bool_())
    return unfamiliar.take(indices).fill_null(False)


def read_treatment(array: pa.Array, column: str) -> pa.Array:
    """Null outside the experiment."""
    values, indices = distinct(array)
    return pa.array([is_treated(value, column) for value in values.to_pylist()], pa.bool_()).take(indices)


def is_treated(value: str | None, column: str) -> bool | None:
    if isinstance(treated := meaning(value), str):
        raise DataRefused(
            f"The treatment {column!r} holds {(value or '')[:40]!r}. It must be 1, true or yes for treated, 0, false "
            "or no for the control group, and NULL outside the experiment. Map it with CASE in a view or a SELECT."
        )
    return treated


def end_of_data(queries: Queries, today: dt.date, newest_row: dt.date) -> dt.date:
    """Labels are known only this far. A source that ends early would otherwise make everyone a churner."""
    return min(today, queries.newest_loaded(today) or newest_row)


def is_mature(days: Any, horizon_days: int, data_ends: dt.date) -> Any:
    """Whether the label window of a date, or of each in an array, has closed."""
    return np.asarray(days).astype("datetime64[D]") + horizon_days <= np.datetime64(data_ends)


class Labelled(NamedTuple):
    """Each is null where it cannot be read."""

    customer_id: pa.Array
    churned: pa.Array
    day: pa.Array


class LabelReader:
    """Reads one query's batches. It counts the label's values, to refuse one that does not have two."""

    def __init__(self, settings: DataSettings, id_type: IdType, query_name: str, *, dated: bool) -> None:
        self.settings, self.id_type, self.query_name = settings, id_type, query_name
        self.date = settings.date if dated else None
        self.counts: Counter[str | bool] = Counter()
        self.spellings: dict[str | bool, str] = {}

    def read(self, batch: pa.Table) -> Labelled:
        data = self.settings
        named = {data.id: "data.id", data.label: "data.label"} | (
            {self.date: "data.date"} if self.date else {}
        )
        positions = require_columns(batch, self.query_name, named)
        labels = column_at(batch, positions[data.label])
        self._count(labels)
        days = column_at(batch, positions[self.date]) if self.date else pa.nulls(batch.num_rows)
        ids = read_ids(batch, positions[data.id], self.id_type)
        return Labelled(ids, read_labels(labels, data.positive), as_dates(days))

    def _count(self, array: pa.Array) -> None:
        values, indices = distinct(array)
        for entry in values.take(indices).value_counts().to_pylist():
            if (key := meaning(entry["values"])) is not None:
                self.counts[key] += entry["counts"]
                self.spellings.setdefault(key, entry["values"])
            if len(self.counts) > MOST_VALUES_SHOWN:
                raise DataRefused(
                    f"The label {self.settings.label!r} has more than {MOST_VALUES_SHOWN} values, and needs two. "
                    "Check data.label, or map its values with CASE in sql/training.sql."
                )

    def stayed(self) -> str:
        """The value that is not data.positive. Call `verify` first."""
        return next(text for key, text in self.spellings.items() if key != meaning(self.settings.positive))

    def verify(self) -> None:
        counts = ", ".join(f"{self.spellings[key]!r}: {count:,}" for key, count in self.counts.most_common())
        has = f"The label {self.settings.label!r} has"
        if not self.counts:
            raise DataRefused(
                f"{has} no known value in the rows of sql/training.sql. Check the query and --as-of."
            )
        if len(self.counts) == 1:
            raise DataRefused(
                f"{has} one value only ({counts}). Train on customers who churned and who stayed."
            )
        if len(self.counts) > 2:
            raise DataRefused(
                f"{has} {len(self.counts)} values ({counts}), and needs two. "
                "Map them with CASE in the query, using NULL for not known yet."
            )
        if meaning(self.settings.positive) not in self.counts:
            raise DataRefused(
                f"{has} no value {self.settings.positive!r} ({counts}). "
                "Set data.positive to the one that means churned."
            )
