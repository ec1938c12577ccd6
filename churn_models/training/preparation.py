"""From the caller's frame to encoded rows: checks the arguments, screens the columns, fits the encoder."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..data.columns import MIN_LEVEL_ROWS
from ..data.encoder import Encoder
from ..data.frames import Frame, column_names
from ..data.rows import Rows, hash_ids
from ..errors import DataError
from ..settings import TrainingOptions
from .screening import screen

FEWEST_PER_CLASS = 20


@dataclass(frozen=True)
class Prepared:
    rows: Rows
    encoder: Encoder
    left_out: dict[str, str]


def prepare(
    frame: Frame, labels: Any, *, ids: Any, dates: Any, as_of: Any, weights: Any, options: TrainingOptions
) -> Prepared:
    for name, values in {"labels": labels, "ids": ids, "dates": dates, "weights": weights}.items():
        if values is not None and len(values) != len(frame):
            raise DataError(f"There are {len(frame):,} rows but {len(values):,} {name}. Give one per row.")
    labels = _checked_labels(labels)
    if dates is not None:
        dates = np.asarray(dates, dtype="datetime64[D]")
        if undated := np.isnat(dates).sum():
            raise DataError(
                f"{undated:,} of {len(dates):,} rows have no date. Give them one or leave them out."
            )
    counted_from = as_of if dates is None else dates

    left_out = screen(frame, labels, keep=options.keep, ids=ids, dates=counted_from)
    used = [position for position, name in enumerate(column_names(frame)) if name not in left_out]
    if not used:
        reasons = "".join(f" {name}: {reason}." for name, reason in left_out.items())
        raise DataError(f"No column is left to learn from.{reasons} Add columns that describe the customer.")
    frame = frame.iloc[:, used] if isinstance(frame, pd.DataFrame) else frame.select(used)
    encoder = Encoder(level_map=options.level_map).fit(frame)
    matrix = encoder.transform(frame, counted_from)
    if ids is not None and _drop_personal_levels(encoder, matrix, ids):
        matrix = encoder.transform(frame, counted_from)
    rows = Rows.build(matrix, encoder.level_counts_, labels, weights=weights, ids=ids, dates=dates)
    return Prepared(rows, encoder, left_out)


def _drop_personal_levels(encoder: Encoder, matrix: Floats, ids: Any) -> bool:
    """Drop the levels of too few customers, and say if there were any. The encoder counts only rows."""
    customers, distinct = pd.factorize(hash_ids(ids))
    if len(distinct) == len(customers):
        return False
    before = encoder.level_counts_
    for position, column in enumerate(encoder.columns_):
        if column.levels:
            pairs = pd.unique(matrix[:, position].astype(np.int64) * len(distinct) + customers)
            shared = np.bincount(pairs // len(distinct), minlength=len(column.levels)) >= MIN_LEVEL_ROWS
            encoder.columns_[position] = replace(column, levels=tuple(compress(column.levels, shared)))
    return encoder.level_counts_ != before


def _checked_labels(labels: Any) -> Integers:
    series = pd.Series(np.asarray(labels))
    if not series.isin([0, 1, False, True]).all():
        counts = series.value_counts(dropna=False).head(5)
        found = ", ".join(f"{value!r} ({count:,} rows)" for value, count in counts.items())
        raise DataError(f"Labels must be 0 or 1, but they include {found}. Map churn to 1 and the rest to 0.")
    checked: Integers = series.to_numpy(dtype=np.int64)
    stayed, churned = np.bincount(checked, minlength=2)
    if min(stayed, churned) < FEWEST_PER_CLASS:
        remedy = "Add history" if min(stayed, churned) else "Check which value of the label means churn"
        raise DataError(
            f"The rows hold {churned:,} churners and {stayed:,} who stayed, and training needs at least "
            f"{FEWEST_PER_CLASS} of each. {remedy}."
        )
    return checked
