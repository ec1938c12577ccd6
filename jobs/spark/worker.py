"""What runs in Spark's Python workers. It imports as little as it can, and never TensorFlow."""

import secrets
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn_models.bundle import Bundle
from churn_models.data.rows import hash_ids
from churn_models.uplift.model import Effects, UpliftModel
from churn_models.value.model import ValueModel

from .folder import Folder
from .offer import Offer
from .reasons import ReasonOptions, reason_columns


@dataclass(frozen=True)
class Task:
    """A staged row also has `problem`, `as_of`, `fold` and `customer_value`."""

    model_folder: str
    features: list[str]  # the staged columns, in the model's order
    passed_on: list[str]  # the staged columns to give back beside the scores
    estimates_value: bool
    offer: Offer
    reasons: ReasonOptions


class Models(NamedTuple):
    bundle: Bundle
    uplift: UpliftModel | None
    value: ValueModel | None


@lru_cache(maxsize=1)
def _models(folder: str) -> Models:
    bundle = Bundle.load(folder, threads=1)
    return Models(bundle, UpliftModel.of(bundle.attachments), ValueModel.of(bundle.attachments))


def score_block(name: str, source: Folder, target: Folder, task: Task) -> str:
    """Returns the name of the scores. Each attempt has its own, since one that was given up may still be writing."""
    rows, attempt = source.read(name), f"{secrets.token_hex(4)}-{name}"
    target.write(attempt, _scores(_models(task.model_folder), rows.filter(pc.is_null(rows["problem"])), task))
    return attempt


def _scores(models: Models, rows: pa.Table, task: Task) -> pa.Table:
    """Only those who are at risk, worth a contact or to be explored are candidates for the list and get reasons."""
    bundle, features, offer = models.bundle, rows.select(task.features), task.offer
    folds, dates, value = (rows[name].to_numpy() for name in ("fold", "as_of", "customer_value"))
    matrix = bundle.encoder.encode(features, dates)
    probabilities = bundle.predict(matrix, folds, dates)
    risk = probabilities["churn_probability"].to_numpy()
    if task.estimates_value and models.value:
        value = models.value.predict(matrix)
    unknown = Effects(np.full(len(risk), np.nan), np.zeros(len(risk), bool))
    uplift, backfires = models.uplift.predict(matrix, risk) if models.uplift else unknown
    merit = offer.merit(risk, uplift, value)
    chosen = (risk >= bundle.tier_cutoffs["high"]) | (offer.must_pay & (merit > 0))
    if offer.tested_only:  # a sample of the untested, even at a low risk, is enough to explore from
        draws = pd.util.hash_array(hash_ids(rows["customer_id"]) + dates.astype("M8[D]").view(np.uint64))
        chosen |= np.isnan(uplift) & (draws / 2**64 < offer.explore_share)

    profit = offer.expected_profit(risk, uplift, value)
    figures = {"customer_value": value, "uplift": uplift, "expected_profit": profit, "merit": merit}
    return pa.table(
        {
            **{name: rows[name] for name in task.passed_on},
            **probabilities,
            **{name: pa.array(values, pa.float64(), from_pandas=True) for name, values in figures.items()},
            "backfires": backfires,
            "is_candidate": chosen,
            **reason_columns(bundle, features, matrix, folds, chosen, task.reasons),
        }
    )
