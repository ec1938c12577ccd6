"""Realised AUC, lift and calibration of one night's scores, on the customers whom no campaign touched."""

import datetime as dt
import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_models.arrays import Floats, sigmoid
from churn_models.bundle import OUTPUTS
from churn_models.calibration import Curve
from churn_models.data.frames import column_at
from churn_models.metrics import point_metrics

from ..checks.changes import log_odds
from ..retention.campaign import Treatments
from ..retention.uncontrolled import contacted_between
from ..store import Store
from ..store.records import Model, Night, Performance, Segment

SCORE_COLUMNS = " ".join(["customer_id", *OUTPUTS.values(), "segments"])
LEAST_OF_EACH_CLASS, CALIBRATION_ROWS = 10, 500_000


def measure_performance(
    store: Store, night: Night, model: Model, scored: pa.Table, treatments: Treatments
) -> tuple[list[Performance], list[Segment]]:
    """`scored` has the `SCORE_COLUMNS` and `churned`, which is null where it is not known."""
    ids, date, horizon = column_at(scored, 0), night.score_date, model.horizon_days or 1
    weights = treatments.weights(ids, np.full(len(ids), night.snapshot_date, "datetime64[D]"), horizon)
    # Only contacts up to this night. A later flag depends on what the customer did next, and so on the outcome.
    was_contacted = contacted_between(store, ids, date - dt.timedelta(horizon - 1), date)
    known = np.asarray(scored["churned"].is_valid()) & (weights > 0)
    rows = scored.drop_columns("customer_id").filter(known).to_pandas(strings_to_categorical=True)
    rows["weight"] = weights[known]
    rows, contacted = rows[~was_contacted[known]], rows[was_contacted[known]]

    def performance(name: str, column: str) -> Performance:
        metrics = point_metrics(rows.churned, rows[column], threshold=model.threshold, weights=rows.weight)
        return Performance(
            score_date=date,
            model=name,
            model_version=night.model_version,
            customers=len(rows),
            churners=int(rows.churned.sum()),
            auc=None if np.isnan(metrics["auc"]) else metrics["auc"],
            top_decile_lift=None if np.isnan(metrics["top_decile_lift"]) else metrics["top_decile_lift"],
            brier=metrics["brier"],
            calibration_error=metrics["calibration_error"],
            predicted_rate=float(np.average(rows[column], weights=rows.weight)),
            churn_rate=float(np.average(rows.churned, weights=rows.weight)),
            expected_auc=_expected_auc(rows[column].to_numpy(), rows.weight.to_numpy()),
            contacted=len(contacted),
            contacted_churners=int(contacted.churned.sum()),
            contacted_expected_churners=_expected_churners(rows, contacted, column),
        )

    return [performance(*output) for output in OUTPUTS.items() if len(rows)], _by_segment(rows)


def _expected_auc(probabilities: Floats, weights: Floats) -> float:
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


def _by_segment(rows: pd.DataFrame) -> list[Segment]:
    weighted = rows[["churn_probability", "churned"]].astype(float).mul(rows.weight, axis=0)
    combinations = weighted.assign(weight=rows.weight).groupby(rows.segments, observed=True).sum()
    totals: defaultdict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(3))
    for combination, sums in zip(combinations.index, combinations.to_numpy(), strict=True):
        for key in json.loads(combination).items():
            totals[key] += sums
    return [
        Segment(segment=name, segment_value=value, predicted_rate=risk / weight, churn_rate=churned / weight)
        for (name, value), (risk, churned, weight) in ((key, sums.tolist()) for key, sums in totals.items())
    ]
