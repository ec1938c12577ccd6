"""Reads what the training customers spent around their dates."""

import datetime as dt
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from churn_models.arrays import Floats, Integers, bounded
from churn_models.data.encoder import Encoder
from churn_models.data.frames import column_at
from churn_models.data.rows import hash_ids
from churn_models.data.values import as_dates
from churn_models.value.fitting import Spending

from ..errors import DataRefused
from ..project import Project
from ..snapshot.ids import read_ids
from ..sources.spend import window_days
from .history import History

MOST_ROWS = 200_000  # the model has under 30 numbers to learn


def read_spending(project: Project, history: History, encoder: Encoder) -> tuple[Spending, Integers, int]:
    """The rows, their positions in the history, and the days of the window."""
    settings, hashes = project.settings, hash_ids(history.ids)
    chosen = np.flatnonzero(hashes <= np.sort(hashes)[:MOST_ROWS][-1])  # whole customers
    dates: list[dt.date] = np.unique(history.days(chosen)).tolist()
    days = window_days(dates, settings.data.horizon_days or 0, settings.data.value_days or 0)
    before, in_horizon, after_horizon = _read(project, history.ids.take(chosen), history.days(chosen), dates)
    if np.isnan(after_horizon).all():
        raise DataRefused(f"The rows of {settings.data.source} went missing during training. Retrain again.")
    # Where the data starts within the days before, those that it has stand for them all.
    if reach := project.queries.label_reach(history.as_of):
        seen = (history.days(chosen) - np.datetime64(reach.first)).astype(int) + 1
        before *= days / seen.clip(1, days)
    rows = Spending(
        matrix=encoder.transform(history.features.take(chosen), history.days(chosen)),
        dates=history.days(chosen),
        churned=history.labels[chosen],
        weights=np.ones(len(chosen)) if history.weights is None else history.weights[chosen],
        before=before,
        in_horizon=in_horizon,
        after_horizon=after_horizon,
    )
    found = np.isfinite(before + in_horizon)  # a load since the history was read may have removed some
    return rows.take(found), chosen[found], days


def _read(project: Project, ids: pa.Array, days: NDArray[np.datetime64], dates: list[dt.date]) -> Floats:
    """The query's three amounts for each id and day. Other rows are dropped as they arrive."""
    codes, wanted = _keys(ids, days).factorize()
    amounts, query = np.full((3, len(wanted)), np.nan), project.queries.spend(dates)
    with closing(project.warehouse.stream(query, id_column=project.settings.data.id)) as batches:
        for batch in batches:
            their_days = as_dates(column_at(batch, 1)).to_numpy(zero_copy_only=False)
            places = wanted.get_indexer(_keys(read_ids(batch, 0, project.store.id_type), their_days))
            values = np.array([one.cast(pa.float64(), safe=False).to_numpy() for one in batch.columns[2:]])
            amounts[:, places[places >= 0]] = values[:, places >= 0]
    return bounded(np.where(np.isinf(amounts), np.nan, amounts))[:, codes]


def _keys(ids: pa.Array, days: NDArray[np.datetime64]) -> pd.Index:
    return pd.Index(hash_ids(ids) + days.astype("datetime64[D]").astype(np.int64).astype(np.uint64))
