"""`churn score`: the nightly job, and backfills."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..alerts import alerting, notify
from ..checks.night import check_scores
from ..checks.profiles import SCORE
from ..console import log, stage
from ..errors import UsageError, explain
from ..monitoring.drift import measure_drift
from ..monitoring.outcomes import LATE_LABEL_DAYS, measure_outcomes
from ..monitoring.status import drifted_features
from ..project import Project
from ..retention.campaign import control_salt
from ..retention.cooldown import cooling_down
from ..retention.policy import decide
from ..snapshot.extract import Snapshot
from ..snapshot.loaded_model import LoadedModel
from ..snapshot.scratch import Relation, open_scratch
from ..snapshot.staging import staging_folder
from ..sources.meaning import churn_meaning
from ..spark.offer import Offer
from ..spark.session import Spark
from ..store.runs import OpenRun
from .inspection import Inspection
from .publishing import count_withdrawn, is_due, publish, refuse_other_data_for_a_past_date
from .scoring import begin_scoring, score_histogram, scoring_task

Observer = Callable[[Snapshot, Relation, Relation, Offer], None]  # the relations are the scores and decisions


@dataclass(frozen=True)
class ScoredNight:
    date: dt.date
    run_id: str
    model_version: int
    churn_means: str
    rows_read: int
    rows_scored: int
    rejected: dict[str, int]  # rows by reason
    statuses: dict[str, int]  # candidates for the list, by status
    by_effect: bool  # ranked by uplift, and not by risk
    trained_on: int  # scored rows whose label the model may have seen
    out_of_fold: bool  # whether the model has fold models to score those with
    withdrawn: int  # customers of the date's earlier list who are not on this one
    drifted: list[str]


def score(
    project: Project,
    dates: Iterable[dt.date],
    *,
    replace: bool = False,
    backfill: bool = False,
    if_missing: bool = False,
    model_version: int | None = None,
    observer: Observer | None = None,
) -> Iterator[ScoredNight]:
    """Score each date in turn, under one lock, Spark session and model. Yields each night once it is published.

    The latest date is scored again, and an earlier one only with `replace`. A backfill, or `if_missing`,
    skips the dates that are published. An `observer` is shown each night, and takes the place of monitoring.
    """
    with (
        alerting(project.settings, "score"),
        project.store.runs.lock("score") as lock,
        staging_folder(project, "score") as folder,
        Spark(project.settings.spark, folder) as spark,
    ):
        store, sql = project.store, project.queries["snapshot"].text
        record, model, night = store.registry.find(model_version), None, None
        if backfill and not project.queries.looks_back:
            raise UsageError(
                "A backfill needs sql/snapshot.sql to use :score_date. "
                "As it is, it would put today's data under old dates."
            )
        for date in dates:
            if not is_due(project, date, replace=replace, skip_published=backfill or if_missing):
                continue
            with store.runs.record(lock, "score", date, sql=sql, model_version=record.model_version) as run:
                spark.start()
                if model is None:
                    model = LoadedModel.load(store.registry, record)
                    model.bundle.save(str(spark.shared / "model"))  # where the workers can read it
                night = _score_night(project, run, model, date, spark, observer, backfill=backfill)
            if not observer:
                _monitor(project, run, date, folder, backfill=backfill)
            yield night
        if backfill and night and not observer:
            # Each date was measured as of its own day, but the outcomes of the last ones may be loaded too.
            measure = partial(measure_outcomes, project, project.today(), folder, look_ahead=True)
            _after_publishing(project, run, night.date, {"measuring outcomes": measure})


def _score_night(
    project: Project,
    run: OpenRun,
    model: LoadedModel,
    date: dt.date,
    spark: Spark,
    observer: Observer | None,
    *,
    backfill: bool,
) -> ScoredNight:
    settings, inspection = project.settings, Inspection(project, run, model, date, spark)
    with open_scratch(spark.folder) as scratch, closing(inspection):
        with stage("Reading the snapshot") as progress:
            snapshot = inspection.read(scratch, progress)
            refuse_other_data_for_a_past_date(project, snapshot)

        with stage("Checking it"):
            task = scoring_task(snapshot, model, spark.shared / "model")
            await_scores = begin_scoring(spark, snapshot, task)  # the checks use only one core
            histograms, changes = inspection.check(snapshot)

        with stage("Scoring on Spark"):
            scores, trained = await_scores(), inspection.score_profile
            inspection.gate.admit(check_scores(scores, snapshot.rows_accepted, trained.spread))
            histograms[SCORE.name] = score_histogram(scores, trained, date)
            threshold = settings.monitoring.drift_threshold
            drift = [measure_drift(histogram, threshold, run.id, date) for histogram in histograms.values()]
            trained_on = scratch.query("FROM scores WHERE fold >= 0", scores=scores).count()

        with stage("Deciding whom to contact"):
            cooling = scratch.table(cooling_down(project.store, project.queries, settings.retention, date))
            spent = project.store.contacts.spent(
                settings.retention.period_start(date), date - dt.timedelta(1)
            )
            salt = control_salt(settings)
            decisions = decide(
                scores, cooling, settings.retention, task.offer, salt=salt, date=date, spent=spent
            )
            withdrawn = count_withdrawn(project, date, decisions)

        with stage("Publishing"):
            statuses = publish(
                project, run, snapshot, scores, decisions, model.record, drift, changes, backfill=backfill
            )
        if observer:
            observer(snapshot, scores, decisions, task.offer)

    return ScoredNight(
        date=date,
        run_id=run.id,
        model_version=model.record.model_version,
        churn_means=churn_meaning(settings, model.record.horizon_days),
        rows_read=snapshot.rows,
        rows_scored=snapshot.rows_accepted,
        rejected=snapshot.rejected,
        statuses=statuses,
        by_effect=task.offer.by_effect,
        trained_on=trained_on,
        out_of_fold=model.bundle.has_fold_models,
        withdrawn=withdrawn,
        drifted=[row.feature for row in drift if row.drifted],
    )


def _monitor(project: Project, run: OpenRun, date: dt.date, folder: Path, *, backfill: bool) -> None:
    store, settings, today = project.store, project.settings, project.today()

    def announce_new_drift() -> None:
        night, known = store.nights.latest(), drifted_features(store, store.nights.latest(before=date))
        features = [feature for feature in drifted_features(store, night) if feature not in known]
        if features and night and night.score_date == date and not backfill:
            notify(settings, "drift", f"On {date}, drift began in: {', '.join(features)}.")

    def measure() -> None:
        # A past date that was scored again has its outcomes measured again at once.
        latest = store.nights.latest(before=today + dt.timedelta(1))
        measure_outcomes(project, max(date, latest.score_date) if latest else date, folder)

    retention, horizon = settings.retention, settings.data.horizon_days or 0
    open_days = (today - retention.first_open(today)).days + 1
    needed_days = max(retention.cooldown_days, open_days, 2 * horizon + LATE_LABEL_DAYS)
    steps: dict[str, Callable[[], None]] = {
        "updating statistics": store.nights.update_statistics,
        "adding segments to churn_current": store.segments.add_columns,
        "announcing drift": announce_new_drift,
        "measuring outcomes": measure,
        "pruning history": lambda: store.nights.prune(settings.history, today, flags_needed_days=needed_days),
    }
    _after_publishing(project, run, date, steps)


def _after_publishing(
    project: Project, run: OpenRun, date: dt.date, steps: dict[str, Callable[[], None]]
) -> None:
    """The night is published. A failure from here on is reported, but does not undo that."""
    with stage("Monitoring"):
        for name, step in steps.items():
            try:
                step()
            except Exception as error:
                message = f"{date} is published, but {name} failed. {explain(error)}"
                log.warning("%s", message)
                run.note_error(message)
                notify(project.settings, "failure", message)
