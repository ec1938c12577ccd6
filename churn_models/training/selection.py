"""Which of many generated columns are worth computing every night."""

from collections.abc import Collection
from typing import Any

import lightgbm
import numpy as np

from ..arrays import Floats
from ..data.encoder import Encoder
from ..data.frames import Frame
from ..data.rows import Rows
from .splits import report_split, sample

SAMPLE_ROWS, MOST_COLUMNS, KEPT_GAIN = 60_000, 40, 0.99


def unhelpful_columns(
    frame: Frame,
    labels: Any,
    *,
    candidates: Collection[str],
    ids: Any,
    dates: Any,
    horizon_days: int,
    seed: int = 0,
) -> list[str]:
    """The `candidates` that trees hardly use. The rows that the model card reports on have no say."""
    encoder = Encoder().fit(frame)
    matrix = encoder.transform(frame, dates)
    rows = Rows.build(matrix, encoder.level_counts_, np.asarray(labels, np.int64), ids=ids, dates=dates)
    rows = sample(rows.take(report_split(rows, horizon_days)[0].train), SAMPLE_ROWS)
    gains = _gains(rows, seed)
    if not gains.any():  # too few rows to tell
        return []
    order = np.argsort(-gains, kind="stable")
    needed = order[: np.searchsorted(np.cumsum(gains[order]), KEPT_GAIN * gains.sum()) + 1]
    kept = [name for column in needed if (name := encoder.names_[column]) in candidates][:MOST_COLUMNS]
    return [name for name in encoder.names_ if name in candidates and name not in kept]


def _gains(rows: Rows, seed: int) -> Floats:
    """Small random trees. Their splits are not searched, so a column gains little from having many values."""
    settings = {
        "objective": "binary",
        "learning_rate": 0.05,
        "num_leaves": 8,
        "min_data_in_leaf": int(np.clip(len(rows) // 200, 5, 100)),
        "feature_fraction": 0.3,
        "extra_trees": True,
        "max_bin": 63,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }
    categories = [column for column, levels in enumerate(rows.level_counts) if levels]
    data = lightgbm.Dataset(rows.matrix, rows.labels, categorical_feature=categories)
    return np.asarray(lightgbm.train(settings, data, 200).feature_importance("gain"), dtype=float)
