"""What Spark's workers are asked to do with a snapshot, and the scores that come back."""

import datetime as dt
from collections.abc import Callable

from churn_models.uplift.model import UpliftModel
from churn_models.value.model import ValueModel

from ..checks.profiles import SCORE, Histogram, Profile
from ..console import log
from ..errors import UsageError
from ..retention.policy import offer_of
from ..snapshot.extract import Snapshot
from ..snapshot.loaded_model import LoadedModel
from ..snapshot.scratch import Relation
from ..snapshot.stager import feature_name
from ..spark.folder import Folder
from ..spark.reasons import ReasonOptions
from ..spark.scoring import score_folder
from ..spark.session import Spark
from ..spark.worker import Task


def scoring_task(snapshot: Snapshot, model: LoadedModel, model_folder: Folder) -> Task:
    settings, attachments = snapshot.stager.settings, model.bundle.attachments
    retention, segments = settings.retention, range(len(settings.monitoring.segments))
    offer = offer_of(settings, UpliftModel.of(attachments), ValueModel.of(attachments))
    if settings.estimates_value and not offer.by_value:
        problem = (
            f"Model {model.record.model_version} was trained without data.value_days, so it gives no "
            "customer value. Run `churn retrain`."
        )
        if offer.must_pay:
            raise UsageError(problem)
        log.warning("%s", problem)
    passed_on = ["source_row", "customer_id", "already_churned", "contactable", "fold"]
    wording = {name: own.model_dump(exclude_none=True) for name, own in settings.reasons.items()}
    hidden = (*retention.hidden_reasons, *settings.passed_through)  # an older model may use one
    return Task(
        model_folder=str(model_folder),
        features=[feature_name(position) for position in range(len(snapshot.stager.encoder.columns_))],
        passed_on=[*passed_on, *(f"segment{position}" for position in segments)],
        estimates_value=settings.estimates_value,
        offer=offer,
        reasons=ReasonOptions(hidden, wording, retention.currency),
    )


def begin_scoring(spark: Spark, snapshot: Snapshot, task: Task) -> Callable[[], Relation]:
    """What it returns waits for the scores of every row that was not rejected."""
    source, target = snapshot.stager.rows_folder, snapshot.stager.folder / "scores"
    files = score_folder(spark, source, target, task)

    def wait() -> Relation:
        results = snapshot.scratch.parquet(target, files.result())
        sql = "FROM results ANTI JOIN rejected USING (source_row)"
        return snapshot.scratch.query(sql, results=results, rejected=snapshot.rejected_rows)

    return wait


def score_histogram(scores: Relation, profile: Profile, date: dt.date) -> Histogram:
    histogram = Histogram(SCORE, profile, date)
    for batch in scores.scratch.query("SELECT churn_probability FROM scores", scores=scores).batches(500_000):
        histogram.add(batch[0].to_numpy())
    return histogram
