"""Realised AUC, lift and calibration of one night's scores, on the customers whom no campaign touched."""

import datetime as dt
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from numpy.typing import NDArray

from churn_models.arrays import sigmoid
from churn_models.bundle import OUTPUTS
from churn_models.calibration import Curve
from churn_models.frames import column_at, stack
from churn_models.metrics import point_metrics

from ..checks.changes import log_odds
from ..project import Project
from ..retention.campaign import Treatments
from ..retention.uncontrolled import contacted_between
from ..snapshot.ids import as_ids

Write = Callable[[sa.Connection], None]
METRICS = ("auc", "top_decile_lift", "brier", "calibration_error")
LEAST_OF_EACH_CLASS, CALIBRATION_ROWS = 10, 500_000


def measure_performance(project: Project, night: Any, outcomes: pa.Table, treatments: Treatments) -> Write:
    """Reads now, and returns the step that writes, so that the transaction stays short."""
    tables, date = project.tables, night.score_date
    rows = _scored_outcomes(project, night, outcomes, treatments)
    rows, contacted = rows[~rows.contacted], rows[rows.contacted]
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
                "expected_auc": _expected_auc(rows[column].to_numpy(), rows.weight.to_numpy()),
                "contacted": len(contacted),
                "contacted_churners": int(contacted.churned.sum()),
                "contacted_expected_churners": _expected_churners(rows, contacted, column),
            }
        )
    by_segment = _by_segment(rows)

    def write(connection: sa.Connection) -> None:
        if figures:
            connection.execute(tables.performance.delete().filter_by(score_date=date))
            connection.execute(tables.performance.insert(), figures)
        if by_segment:
            segments = tables.segments
            same = (
                segments.c.segment == sa.bindparam("name"),
                segments.c.segment_value == sa.bindparam("level"),
            )
            connection.execute(segments.update().where(segments.c.score_date == date, *same), by_segment)

    return write


def _expected_auc(probabilities: NDArray[np.float64], weights: NDArray[np.float64]) -> float:
    """Each customer counts as a churner by their probability, and as a stayer by the rest."""
    shares = np.concatenate([weights * probabilities, weights * (1 - probabilities)])
    labels = np.repeat([1, 0], len(probabilities))
    return point_metrics(labels, np.tile(probabilities, 2), weights=shares)["auc"]


def _expected_churners(untreated: pd.DataFrame, contacted: pd.DataFrame, column: str) -> float | None:
    """The scores are calibrated again on the untreated, so that a model's own error is not taken for an effect."""
    if contacted.empty or min(untreated.churned.sum(), (~untreated.churned).sum()) < LEAST_OF_EACH_CLASS:
        return None
    sample = untreated[:: 1 + len(untreated) // CALIBRATION_ROWS]
    curve = Curve.fit(log_odds(sample[column]), sample.churned.to_numpy(int), sample.weight.to_numpy())
    return float(sigmoid(curve.logits(log_odds(contacted[column]))).sum())


def _scored_outcomes(
    project: Project, night: Any, outcomes: pa.Table, treatments: Treatments
) -> pd.DataFrame:
    scores, names = project.tables.scores, ["customer_id", *OUTPUTS.values(), "segments"]
    select = sa.select(*(scores.c[name] for name in names)).where(scores.c.score_date == night.score_date)
    if not project.settings.data.date:  # with dates, a label in the snapshot is the outcome itself
        select = select.where(sa.not_(scores.c.already_churned))
    table = stack(list(project.warehouse.stream_select(select))).rename_columns(names)
    ids = as_ids(column_at(table, 0), project.tables.id_type)
    churned = outcomes["churned"].take(pc.index_in(ids, outcomes["customer_id"].cast(ids.type)))
    start = np.full(len(ids), night.data_date or night.score_date, "datetime64[D]")
    weights = pa.array(treatments.weights(ids, start, night.horizon_days))
    # Only contacts up to this night. A later flag depends on what the customer did next, and so on the outcome.
    first = night.score_date - dt.timedelta(night.horizon_days - 1)
    table = table.append_column(
        "contacted", pa.array(contacted_between(project, ids, first, night.score_date))
    )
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
