"""What runs in Spark's Python workers. It imports as little as it can, and never TensorFlow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from churn_models.bundle import REASONS, Bundle


@dataclass(frozen=True)
class Task:
    """A staged row also has `problem`, `as_of`, `fold` and `customer_value`."""

    model_folder: str
    features: list[str]  # the staged columns, in the model's order
    passed_on: list[str]  # the staged columns to give back beside the scores
    hidden_reasons: tuple[str, ...]
    expected_profit: Callable[[Any, Any], Any] | None  # of probabilities and customer values


@lru_cache(maxsize=1)
def _bundle(folder: str) -> Bundle:
    return Bundle.load(folder, threads=1)


def score_blocks(batches: Iterator[pd.Series], task: Task) -> Iterator[pd.Series]:
    """Each value is a Parquet file: staged rows in, and their scores out."""

    def score_block(block: bytes) -> bytes:
        rows, sink = pq.ParquetFile(pa.BufferReader(block)).read(use_threads=False), pa.BufferOutputStream()
        scores = _scores(_bundle(task.model_folder), rows.filter(pc.is_null(rows["problem"])), task)
        pq.write_table(scores, sink, use_dictionary=False, write_statistics=False)
        return bytes(sink.getvalue())

    for blocks in batches:
        yield blocks.map(score_block)


def _scores(bundle: Bundle, rows: pa.Table, task: Task) -> pa.Table:
    """Only those who are at risk, or worth a contact, are candidates for the list and get reasons."""
    features, folds = rows.select(task.features), rows["fold"].to_numpy()
    dates = rows["as_of"].to_numpy()
    matrix = bundle.encoder.encode(features, dates)
    probabilities = bundle.predict(matrix, folds, dates)
    risk, values = probabilities["churn_probability"].to_numpy(), rows["customer_value"].to_numpy()
    profit = task.expected_profit(risk, values) if task.expected_profit else np.full(len(risk), np.nan)
    chosen = (risk >= bundle.tier_cutoffs["high"]) | (profit > 0)
    columns, amounts = np.full((len(matrix), REASONS), -1, np.int32), np.zeros((len(matrix), REASONS))
    columns[chosen], amounts[chosen] = bundle.top_reasons(matrix[chosen], task.hidden_reasons, folds[chosen])

    scores = {name: rows[name] for name in task.passed_on}
    scores |= {**probabilities, "expected_profit": pa.array(profit, from_pandas=True), "is_candidate": chosen}
    for place, chosen_columns in enumerate(columns.T):
        scores[f"feature_{place + 1}"] = chosen_columns
        scores[f"value_{place + 1}"] = pa.array(bundle.encoder.display(features, chosen_columns), pa.string())
        scores[f"contribution_{place + 1}"] = amounts[:, place]
    return pa.table(scores)
