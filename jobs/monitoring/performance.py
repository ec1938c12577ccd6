"""Realised AUC, lift and calibration of one night's scores, on the customers whom no campaign touched."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from churn_models.bundle import OUTPUTS
from churn_models.frames import column_at, stack
from churn_models.metrics import point_metrics

from ..project import Project
from ..retention.campaign import Treatments
from ..snapshot.ids import as_ids

Write = Callable[[sa.Connection], None]
METRICS = ("auc", "top_decile_lift", "brier", "calibration_error")


def measure_performance(project: Project, night: Any, outcomes: pa.Table, treatments: Treatments) -> Write:
    """Reads now, and returns the step that writes, so that the transaction stays short."""
    tables, date = project.tables, night.score_date
    rows = _untreated_rows(project, night, outcomes, treatments)
    figures = []
    for model, column in OUTPUTS.items() if len(rows) else ():
        metrics = point_metrics(rows.churned, rows[column], threshold=night.threshold, weights=rows.weight)
        figures.append(
            {
                "score_date": date,
                "model": model,
                "model_version": night.model_version,
                "customers": len(rows),
                "churners": int(rows.churned.sum()),
                **{name: None if np.isnan(metrics[name]) else metrics[name] for name in METRICS},
                "predicted_rate": float(np.average(rows[column], weights=rows.weight)),
                "churn_rate": float(np.average(rows.churned, weights=rows.weight)),
            }
        )
    by_segment = _by_segment(rows)

    def write(connection: sa.Connection) -> None:
        if figures:
            connection.execute(tables.performance.insert(), figures)
        if by_segment:
            segments = tables.segments
            same = (
                segments.c.segment == sa.bindparam("name"),
                segments.c.segment_value == sa.bindparam("level"),
            )
            connection.execute(segments.update().where(segments.c.score_date == date, *same), by_segment)

    return write


def _untreated_rows(project: Project, night: Any, outcomes: pa.Table, treatments: Treatments) -> pd.DataFrame:
    scores, names = project.tables.scores, ["customer_id", *OUTPUTS.values(), "segments"]
    select = sa.select(*(scores.c[name] for name in names)).where(scores.c.score_date == night.score_date)
    if not project.settings.data.date:  # with dates, a label in the snapshot is the outcome itself
        select = select.where(sa.not_(scores.c.already_churned))
    table = stack(list(project.warehouse.stream_select(select))).rename_columns(names)
    ids = as_ids(column_at(table, 0), project.tables.id_type)
    churned = outcomes["churned"].take(pc.index_in(ids, outcomes["customer_id"].cast(ids.type)))
    start = np.full(len(ids), night.data_date or night.score_date, "datetime64[D]")
    weights = pa.array(treatments.weights(ids, start, night.horizon_days))
    table = (
        table.drop_columns("customer_id").append_column("churned", churned).append_column("weight", weights)
    )
    return table.filter(pc.and_(pc.is_valid(churned), pc.greater(weights, 0))).to_pandas(
        strings_to_categorical=True
    )


def _by_segment(rows: pd.DataFrame) -> list[dict[str, Any]]:
    weighted = (
        rows[["churn_probability", "churned"]]
        .astype(float)
        .mul(rows.weight, axis=0)
        .assign(weight=rows.weight)
    )
    totals: dict[tuple[str, str], Any] = {}
    combinations = weighted.groupby(rows.segments, observed=True).sum()
    for combination, sums in zip(combinations.index, combinations.to_numpy(), strict=True):
        for key in json.loads(combination).items():
            totals[key] = totals.get(key, 0) + sums
    return [
        {"name": name, "level": level, "predicted_rate": predicted / weight, "churn_rate": churned / weight}
        for (name, level), (predicted, churned, weight) in (
            (key, sums.tolist()) for key, sums in totals.items()
        )
    ]
