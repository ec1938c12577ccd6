"""A registered model, ready to score rows without their own labels."""

import datetime as dt
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from churn_models.arrays import Floats, Integers
from churn_models.bundle import Bundle, folds_of
from churn_models.data.encoder import LevelMap
from churn_models.data.frames import as_text

from ..store.records import Model
from ..store.registry import Registry

Days = NDArray[np.datetime64]


def id_index(ids: pa.Array) -> pd.Index:
    """As text, which keeps every digit, and is the same for every type of id."""
    return pd.Index(as_text(ids).to_numpy(zero_copy_only=False))


@dataclass(frozen=True)
class SeenLabels:
    """Whose labels a model has seen: everyone's before a date, or those of some customers."""

    before: dt.date = dt.date.max
    customers: pd.Index | None = None

    def folds(self, ids: pa.Array, days: Days) -> Integers:
        """For `Bundle.predict`: the fold of each row whose label the model has seen, and -1 for the others."""
        seen = days < np.datetime64(self.before)
        if self.customers is not None:
            seen &= self.customers.get_indexer(id_index(ids)) >= 0
        folds = np.full(len(ids), -1, np.int8)
        folds[seen] = folds_of(ids.filter(seen))
        return folds


@dataclass(frozen=True)
class LoadedModel:
    record: Model
    bundle: Bundle
    seen: SeenLabels

    @classmethod
    def load(cls, registry: Registry, record: Model) -> Self:
        bundle = registry.files.load(record)
        if record.trained_through:
            return cls(record, bundle, SeenLabels(before=record.labels_through))
        ids = registry.training_rows(record, "customer_id")[0].combine_chunks()
        # Once the list is pruned, anyone may have been on it.
        return cls(record, bundle, SeenLabels(customers=id_index(ids) if len(ids) else None))


def predict(
    bundle: Bundle, rows: pa.Table, days: Days, folds: Integers | None, level_map: LevelMap
) -> Floats:
    """The probabilities for rows as a query gave them. A value that cannot be read counts as missing."""
    matrix = bundle.encoder.encode(bundle.encoder.clean(rows, level_map).table, days)
    return np.asarray(bundle.predict(matrix, folds, days)["churn_probability"])
