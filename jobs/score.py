"""`churn score`: the nightly job, and backfills."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from churn_models.bundle import Bundle

from . import alerts, registry
from .checks.inspection import Inspection
from .checks.night import check_scores
from .console import log, stage
from .errors import UsageError, explain
from .monitoring.drift import SCORE
from .monitoring.outcomes import evaluate_matured
from .nights import newly_drifted, prune, published_from
from .project import Project
from .publishing import count_withdrawn, publish
from .retention.campaign import control_salt
from .retention.contacts import load_ids, recently_contacted
from .retention.policy import decide
from .runs import Run, alerting, job_lock, recorded_run
from .snapshot.extract import Snapshot
from .spark.scoring import score_snapshot, warm_up
from .spark.session import Spark
from .staging import scratch_database, staging_folder


@dataclass(frozen=True)
class Night:
    date: dt.date
    run_id: str
    model_version: int
    rows_read: int
    rows_scored: int
    rejected: dict[str, int]  # rows by reason
    statuses: dict[str, int]  # customers at risk, by status
    trained_on: int  # scored rows that the model was trained on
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
) -> Iterator[Night]:
    """Score each date in turn, under one lock, Spark session and model. Yields each night once it is published.

    The latest date is scored again, and an earlier one only with `replace`. A backfill, or `if_missing`,
    skips the dates that are published.
    """
    with (
        alerting(project, "score"),
        job_lock(project, "score") as lock,
        staging_folder(project, "score") as folder,
        Spark(project.settings.spark, folder) as spark,
    ):
        query, model = project.query("snapshot"), registry.find(project, model_version)
        if backfill and not query.uses("score_date", project.warehouse.dialect):
            raise UsageError(
                f"A backfill needs {query.name} to use :score_date. "
                "As it is, it would put today's data under old dates."
            )
        bundle = None
        for date in dates:
            if not _is_due(project, date, replace=replace, skip_published=backfill or if_missing):
                continue
            with recorded_run(
                project, lock, date=date, sql=query.text, model_version=model.model_version
            ) as run:
                spark.start()
                if bundle is None:
                    bundle = registry.load(project, model)
                    bundle.save(folder / "model")  # where the workers can read it
                night = _score_night(run, model, bundle, folder, spark, backfill=backfill)
            _follow_up(run, night, folder, backfill=backfill)
            yield night


def _score_night(
    run: Run, model: Any, bundle: Bundle, folder: Path, spark: Spark, *, backfill: bool
) -> Night:
    project, settings = run.project, run.project.settings
    inspection = Inspection(run, model, bundle, spark)
    with scratch_database(folder) as (scratch, database):
        with stage("Reading the snapshot") as progress:
            snapshot = inspection.read(scratch, database, progress)
            date = snapshot.stager.date
            _refuse_other_data_for_a_past_date(project, snapshot)

        with stage("Checking it"):
            warm_up(spark, snapshot, folder / "model")
            inspection.check(snapshot)

        with stage("Scoring on Spark"):
            score_snapshot(spark.session(), snapshot, folder / "model")
            inspection.gate.admit(check_scores(snapshot, inspection.drift.profiles[SCORE.name].spread))
            inspection.drift.add_scores(database)
            ((trained_on,),) = database.sql("SELECT count(*) FROM scored WHERE fold >= 0").fetchall()

        with stage("Deciding whom to contact"):
            load_ids(project, database, "cooling", recently_contacted(project, date))
            decide(database, settings.retention, control_salt(settings))
            withdrawn = count_withdrawn(project, snapshot)

        with stage("Publishing"):
            figures = inspection.drift.figures(settings.monitoring.drift_threshold)
            statuses = publish(run, snapshot, model, figures, inspection.changes, backfill=backfill)

        return Night(
            date=date,
            run_id=run.id,
            model_version=model.model_version,
            rows_read=snapshot.rows,
            rows_scored=snapshot.rows - snapshot.rows_rejected,
            rejected=snapshot.rejected,
            statuses=statuses,
            trained_on=trained_on,
            out_of_fold=bundle.has_fold_models,
            withdrawn=withdrawn,
            drifted=[feature["feature"] for feature in figures if feature["drifted"]],
        )


def _is_due(project: Project, date: dt.date, *, replace: bool, skip_published: bool) -> bool:
    nights = [night.score_date for night in published_from(project, date)]
    if date in nights and not replace:
        if skip_published:
            log.info("%s is already published.", date)
            return False
        if len(nights) > 1:
            raise UsageError(
                f"{date} is already published, and is not the latest date. Add --replace to redo it."
            )
    if date > project.today():
        log.warning("%s is in the future. churn_current will show it until then, or `churn unpublish`.", date)
    elif nights and max(nights) > project.today():
        log.warning(
            "churn_current shows %s, which is in the future. `churn unpublish` removes it.", max(nights)
        )
    return True


def _refuse_other_data_for_a_past_date(project: Project, snapshot: Snapshot) -> None:
    """A query that cannot look back may replace a past date only with the data that the date had."""
    date, query = snapshot.stager.date, project.query("snapshot")
    night, *later = published_from(project, date) or [None]
    if not night or night.score_date != date or not (later or night.evaluated):
        return
    same_data = night.fingerprint == snapshot.fingerprint or (night.data_date or False) == snapshot.data_date
    if not (same_data or query.uses("score_date", project.warehouse.dialect)):
        raise UsageError(
            f"Replacing {date} needs {query.name} to use :score_date. "
            "As it is, it would put today's data under that date."
        )


def _follow_up(run: Run, night: Night, folder: Path, *, backfill: bool) -> None:
    """The night is published. A failure from here on is reported, but does not undo that."""
    project, tables = run.project, run.project.tables
    # A past date that was scored again has its outcomes measured again at once.
    later = [later.score_date for later in published_from(project, night.date)]
    known_through = max([night.date, *(date for date in later if date <= project.today())])

    def announce_drift() -> None:
        if not backfill and (features := newly_drifted(project, night.date)):
            alerts.notify(
                project.settings, "drift", f"On {night.date}, drift began in: {', '.join(features)}."
            )

    steps: dict[str, Callable[[], None]] = {
        "updating statistics": lambda: project.warehouse.dialect.after_publish(
            project.warehouse, [tables.scores, tables.flags, tables.reasons]
        ),
        "announcing drift": announce_drift,
        "measuring outcomes": lambda: evaluate_matured(project, known_through, folder),
        "pruning history": lambda: prune(project),
    }
    with stage("Monitoring"):
        for name, step in steps.items():
            try:
                step()
            except Exception as error:
                message = f"{night.date} is published, but {name} failed. {explain(error)}"
                log.warning("%s", message)
                run.note_error(message)
                alerts.notify(project.settings, "failure", message)
