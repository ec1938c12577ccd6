"""Reading a label column. NULL or blank is "not known yet", never "stayed"."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from churn_models.frames import distinct, fold
from churn_models.values import truth_of

from ..errors import DataRefused
from ..settings import DataSettings

MOST_VALUES_SHOWN = 6  # a column with more is no label, and may hold customers' data


def meaning(value: str | None) -> str | bool | None:
    """One key for all the spellings of a value: Yes, true and 1 are alike."""
    truth = truth_of(value or "")
    return (fold(value or "") or None) if truth is None else truth


def read_labels(array: pa.Array, positive: str | None) -> pa.Array:
    values, indices = distinct(array)
    churned = meaning(positive or "true")
    keys = map(meaning, values.to_pylist())
    return pa.array([None if key is None else key == churned for key in keys], pa.bool_()).take(indices)


def is_unfamiliar(array: pa.Array, known: Iterable[str | None]) -> pa.Array:
    """Where a label is neither blank nor a spelling of a known value."""
    values, indices = distinct(array)
    keys = {None, *map(meaning, known)}
    unfamiliar = pa.array([meaning(value) not in keys for value in values.to_pylist()], pa.bool_())
    return unfamiliar.take(indices).fill_null(False)


class LabelCensus:
    """Counts a label's values across batches, to refuse one that is not two-valued."""

    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.counts: Counter[str | bool] = Counter()
        self.spellings: dict[str | bool, str] = {}

    def add(self, array: pa.Array) -> None:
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
        return next(
            text for key, text in self.spellings.items() if key != meaning(self.settings.positive or "true")
        )

    def verify(self) -> None:
        counts = ", ".join(f"{self.spellings[key]!r}: {count:,}" for key, count in self.counts.most_common())
        has = f"The label {self.settings.label!r} has"
        if not self.counts:
            raise DataRefused(
                f"{has} no known value in the rows of sql/training.sql. Check the query and --as-of."
            )
        if len(self.counts) == 1:
            raise DataRefused(f"{has} one value only ({counts}). Train on customers who left and who stayed.")
        if len(self.counts) > 2:
            raise DataRefused(
                f"{has} {len(self.counts)} values ({counts}), and needs two. "
                "Map them with CASE in the query, using NULL for not known yet."
            )
        if meaning(self.settings.positive or "true") not in self.counts:
            raise DataRefused(
                f"{has} no value {self.settings.positive or '1 or true'!r} ({counts}). "
                "Set data.positive to the one that means churned."
            )
