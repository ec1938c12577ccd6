"""Which customers an undated model was trained on, and its out-of-fold prediction for each."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from churn_models.frames import column_at, stack

from ..project import Project
from ..retention.contacts import load_ids
from ..snapshot.extract import Snapshot
from ..snapshot.ids import as_ids
from ..snapshot.labels import read_labels

if TYPE_CHECKING:
    from .history import History

COLUMNS = ["customer_id", "churned", "held_out_probability"]


def by_customer(history: "History", held_out: pd.DataFrame) -> pa.Table:
    """One row per customer, with the columns of churn_training_rows and the row's weight."""
    probabilities = np.full(len(history.ids), np.nan)
    probabilities[held_out["row"]] = held_out["churn_probability"]
    weights = np.ones(len(history.ids)) if history.weights is None else history.weights
    rows = pa.table(
        [history.ids, history.labels, pa.array(probabilities, from_pandas=True), weights],
        [*COLUMNS, "weight"],
    )
    merged = rows.group_by("customer_id", use_threads=False).aggregate(
        [("churned", "any"), ("held_out_probability", "mean"), ("weight", "max")]
    )
    return merged.rename_columns(rows.column_names).sort_by("customer_id")


def batches_to_store(customers: pa.Table, version: int) -> Iterator[pa.RecordBatch]:
    for batch in customers.select(COLUMNS).to_batches(50_000):
        yield batch.append_column("model_version", pa.repeat(version, batch.num_rows))


def recall(project: Project, version: int) -> pa.Table:
    stored = project.tables.training_rows
    select = sa.select(*(stored.c[name] for name in COLUMNS)).where(stored.c.model_version == version)
    rows = stack(list(project.warehouse.stream_select(select)))
    ids, churned, probabilities = (column_at(rows, position) for position in range(3))
    typed = [
        as_ids(ids, project.tables.id_type),
        read_labels(churned, None),
        probabilities.cast(pa.float64()),
    ]
    return pa.table(typed, COLUMNS)


def count_trained_on(project: Project, model: Any, snapshot: Snapshot) -> int:
    """Scored rows that the model has seen with their labels, so that their scores flatter it."""
    if model.trained_through:
        seen = (snapshot.data_date or snapshot.stager.date) <= model.trained_through
        return snapshot.rows - snapshot.rows_rejected if seen else 0
    stored = project.tables.training_rows
    select = sa.select(stored.c.customer_id).where(stored.c.model_version == model.model_version)
    load_ids(project, snapshot.database, "trained", project.warehouse.stream_select(select))
    return int(
        snapshot.database.sql("SELECT count(*) FROM scored SEMI JOIN trained USING (customer_id)").fetchall()[
            0
        ][0]
    )
