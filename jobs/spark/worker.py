"""What runs in Spark's Python workers. It imports as little as it can, and never TensorFlow."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from churn_models.bundle import REASONS, Bundle

from ..retention.offer import Offer

PASSED_ON = ("source_row", "customer_id", "customer_value", "already_churned", "contactable", "fold")


@dataclass(frozen=True)
class Task:
    model_folder: str
    hidden_reasons: tuple[str, ...]
    offer: Offer | None


@lru_cache(maxsize=1)
def _bundle(folder: str) -> Bundle:
    return Bundle.load(folder, threads=1)


def score_blocks(batches: Iterator[pd.Series], task: Task) -> Iterator[pd.Series]:
    """Each value is a Parquet file: staged rows in, and their scores out."""
    bundle = _bundle(task.model_folder)

    def score_block(block: bytes) -> bytes:
        rows = pq.ParquetFile(pa.BufferReader(block)).read(use_threads=False)
        scores, sink = (
            _scores(bundle, rows.filter(pc.is_null(rows["problem"])), task),
            pa.BufferOutputStream(),
        )
        pq.write_table(scores, sink, use_dictionary=False, write_statistics=False)
        return bytes(sink.getvalue())

    for blocks in batches:
        yield blocks.map(score_block)


def _scores(bundle: Bundle, rows: pa.Table, task: Task) -> pa.Table:
    """The model's columns come last in a staged row."""
    features = rows.select(rows.column_names[-len(bundle.encoder.columns_) :])
    matrix = bundle.encoder.encode(features, rows["as_of"].to_numpy())
    folds = rows["fold"].to_numpy()
    probabilities = bundle.predict(matrix, folds)
    risk, values = probabilities["churn_probability"].to_numpy(), rows["customer_value"].to_numpy()
    profit = task.offer.expected_profit(risk, values) if task.offer else np.full(len(risk), np.nan)
    at_risk = (risk >= bundle.tier_cutoffs["high"]) | (profit > 0)
    columns, amounts = np.full((len(matrix), REASONS), -1, np.int32), np.zeros((len(matrix), REASONS))
    columns[at_risk], amounts[at_risk] = bundle.top_reasons(
        matrix[at_risk], task.hidden_reasons, folds[at_risk]
    )

    scores = {name: rows[name] for name in rows.column_names if name.startswith((*PASSED_ON, "segment"))}
    scores |= {**probabilities, "expected_profit": pa.array(profit, from_pandas=True), "at_risk": at_risk}
    for place in range(REASONS):
        scores[f"feature_{place + 1}"] = columns[:, place]
        scores[f"value_{place + 1}"] = pa.array(
            bundle.encoder.display(features, columns[:, place]), pa.string()
        )
        scores[f"contribution_{place + 1}"] = amounts[:, place]
    return pa.table(scores)
