"""What Spark's workers are asked to do with a snapshot, and the scores that come back."""

import datetime as dt
from pathlib import Path

from ..checks.profiles import SCORE, Histogram, Profile
from ..retention.policy import offer_of
from ..snapshot.extract import Snapshot
from ..snapshot.scratch import Relation
from ..snapshot.stager import feature_name
from ..spark.scoring import score_folder
from ..spark.session import Spark
from ..spark.worker import Task


def scoring_task(snapshot: Snapshot, model_folder: Path) -> Task:
    settings = snapshot.stager.settings
    offer, segments = offer_of(settings.retention), range(len(settings.monitoring.segments))
    passed_on = ["source_row", "customer_id", "customer_value", "already_churned", "contactable", "fold"]
    return Task(
        model_folder=str(model_folder),
        features=[feature_name(position) for position in range(len(snapshot.stager.encoder.columns_))],
        passed_on=[*passed_on, *(f"segment{position}" for position in segments)],
        hidden_reasons=settings.retention.hidden_reasons,
        expected_profit=offer.expected_profit if offer else None,
    )


def score_snapshot(spark: Spark, snapshot: Snapshot, task: Task) -> Relation:
    """Every row that was not rejected."""
    results = snapshot.scratch.parquet(score_folder(spark.session(), snapshot.stager.rows_folder, task))
    sql = "FROM results ANTI JOIN rejected USING (source_row)"
    return snapshot.scratch.query(sql, results=results, rejected=snapshot.rejected_rows)


def score_histogram(scores: Relation, profile: Profile, date: dt.date) -> Histogram:
    histogram = Histogram(SCORE, profile, date)
    for batch in scores.scratch.query("SELECT churn_probability FROM scores", scores=scores).batches(500_000):
        histogram.add(batch[0].to_numpy())
    return histogram
