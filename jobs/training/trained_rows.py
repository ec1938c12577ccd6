"""Which customers a model was trained on, and what its fold models predict for them."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray

from churn_models.bundle import Bundle, folds_of
from churn_models.frames import as_text, column_at, stack
from churn_models.values import as_dates

from ..project import Project
from ..snapshot.ids import as_ids
from ..snapshot.labels import read_labels

if TYPE_CHECKING:
    from churn_models.training import TrainingResult

    from .history import History

COLUMNS = ["customer_id", "row_date", "churned", "held_out_probability"]


@dataclass(frozen=True)
class SeenLabels:
    """Whose labels a model has seen: everyone's before a date, or those of some customers."""

    before: dt.date
    customers: pd.Index | None

    @classmethod
    def of(cls, project: Project, model: Any) -> Self:
        if model.trained_through:
            return cls(model.labels_through, None)
        stored = project.tables.training_rows
        select = sa.select(stored.c.customer_id).where(stored.c.model_version == model.model_version)
        ids = as_ids(
            column_at(stack(list(project.warehouse.stream_select(select))), 0), project.tables.id_type
        )
        # Once the list is pruned, anyone may have been on it.
        return cls(dt.date.max, pd.Index(_texts(ids)) if len(ids) else None)

    def folds(self, ids: pa.Array, dates: NDArray[np.datetime64]) -> NDArray[np.int8]:
        """For `Bundle.predict`: the fold of each row whose label the model has seen, and -1 for the others."""
        seen = dates < np.datetime64(self.before)
        if self.customers is not None:
            seen &= self.customers.get_indexer(_texts(ids)) >= 0
        folds = np.full(len(ids), -1, np.int8)
        folds[seen] = folds_of(ids.filter(seen))
        return folds


def _texts(ids: pa.Array) -> Any:
    return as_text(ids).to_numpy(zero_copy_only=False)


def out_of_fold(bundle: Bundle, history: "History", rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """What the shipped fold models predict for rows of the history."""
    return history.predict(bundle, rows, folds_of(history.ids.take(rows)))


def rows_to_store(history: "History", result: "TrainingResult") -> pa.Table:
    """One row per customer, with the columns of churn_training_rows."""
    held_out = result.held_out["row"].to_numpy()
    if history.dates is not None:
        held_out = held_out[np.argsort(history.dates[held_out], kind="stable")]
    rows = held_out[~pd.Index(_texts(history.ids.take(held_out))).duplicated(keep="last")]
    dates = pa.nulls(len(rows), pa.date32()) if history.dates is None else history.dates[rows]
    columns = [history.ids.take(rows), dates, history.labels[rows], out_of_fold(result.bundle, history, rows)]
    return pa.table(columns, COLUMNS).sort_by("customer_id")


def batches_to_store(rows: pa.Table, version: int) -> Iterator[pa.RecordBatch]:
    for batch in rows.to_batches(50_000):
        yield batch.append_column("model_version", pa.repeat(version, batch.num_rows))


def stored_rows(project: Project, version: int) -> pa.Table:
    stored = project.tables.training_rows
    select = sa.select(*(stored.c[name] for name in COLUMNS)).where(stored.c.model_version == version)
    rows = stack(list(project.warehouse.stream_select(select)))
    ids, dates, churned, probabilities = (column_at(rows, position) for position in range(len(COLUMNS)))
    typed = [
        as_ids(ids, project.tables.id_type),
        as_dates(dates),
        read_labels(churned, None),
        probabilities.cast(pa.float64()),
    ]
    return pa.table(typed, COLUMNS)


def prune_rows(project: Project, connection: sa.Connection, newest: int) -> None:
    """Keep the rows of the newest version, the champion and the champion before it."""
    events, stored = project.tables.model_events, project.tables.training_rows
    last = sa.select(events.c.model_version, events.c.previous_version).order_by(events.c.event_number.desc())
    kept = {newest, *filter(None, connection.execute(last.limit(1)).first() or ())}
    connection.execute(stored.delete().where(stored.c.model_version.not_in(kept)))
