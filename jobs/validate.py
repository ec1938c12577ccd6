"""`churn validate`: reads a snapshot and checks it. The nightly job starts with these same steps."""

import datetime as dt
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from churn_models.bundle import Bundle

from . import registry
from .checks.engine import Check
from .checks.gate import Gate
from .checks.learned import run_learned
from .checks.learning import SUITE_FILE
from .checks.night import check_columns, check_night
from .checks.own_suite import not_overridden, read_own_suite, run_own_suite
from .console import stage
from .monitoring.drift import PROFILE_FILE, DriftMeter
from .project import Project
from .runs import Run, job_lock, recorded_run
from .snapshot.extract import Snapshot, extract
from .snapshot.ids import Forgotten
from .snapshot.stager import MissingColumns, Stager
from .spark.session import Spark
from .staging import scratch_database, staging_folder

MOST_REJECTED_KEPT = 100_000  # of a refused snapshot, where they could be every row, night after night


@dataclass(frozen=True)
class Validation:
    date: dt.date
    rows: int
    rejected: dict[str, int]
    checks: list[Check]


def validate(project: Project, date: dt.date | None = None) -> Validation:
    """Raises DataRefused if the nightly job would stop on this snapshot."""
    date = date or project.today()
    model = registry.find(project, None)
    bundle, sql = registry.load(project, model), project.query("snapshot").text
    with (
        job_lock(project, "validate") as lock,
        staging_folder(project, "validate") as folder,
        Spark(project.settings.spark, folder) as spark,
        recorded_run(project, lock, date=date, sql=sql, model_version=model.model_version) as run,
        checked_snapshot(run, bundle, folder, spark) as (snapshot, gate, _),
    ):
        with project.warehouse.transaction() as connection:
            run.succeed(connection, rows_rejected=snapshot.rows_rejected)
        return Validation(date, snapshot.rows, snapshot.rejected, gate.checks)


@contextmanager
def checked_snapshot(
    run: Run, bundle: Bundle, parent: Path, spark: Spark
) -> Iterator[tuple[Snapshot, Gate, DriftMeter]]:
    assert run.date
    project, gate = run.project, Gate(run)
    own_suite = read_own_suite(project)
    if own_suite:
        spark.start()
    with scratch_database(parent) as (folder, database):
        stager = Stager(
            settings=project.settings,
            encoder=bundle.encoder,
            threshold=bundle.threshold,
            id_type=project.tables.id_type,
            forgotten=Forgotten(project),
            date=run.date,
            folder=folder,
            keep_source_columns=bool(own_suite),
        )
        with stage("Reading the snapshot") as progress:
            try:
                snapshot = extract(project, stager, database, spark, progress)
            except MissingColumns as missing:
                gate.admit(check_columns(stager.required, missing.names))
                raise
            run.rows_read = snapshot.rows

        with stage("Checking it"):
            drift = DriftMeter(bundle.attachments[PROFILE_FILE])
            checks = check_columns(stager.required, missing=[]) + check_night(project, snapshot)
            if snapshot.rows:
                learned = json.loads(bundle.attachments[SUITE_FILE])["expectations"]
                checks += run_learned(snapshot, not_overridden(learned, own_suite), drift)
            if own_suite:
                checks += run_own_suite(spark.session(), stager.source_folder, own_suite)
            _record_rejected(run, snapshot)
            gate.admit(checks)
        yield snapshot, gate, drift


def _record_rejected(run: Run, snapshot: Snapshot) -> None:
    project = run.project
    kept = max(MOST_REJECTED_KEPT, int(project.settings.checks.max_rejected_share * snapshot.rows))
    kept += snapshot.rows_rejected - snapshot.faulty_rows
    select = "SELECT ? AS run_id, source_row, customer_id, reason FROM rejected ORDER BY source_row LIMIT ?"
    if snapshot.rows_rejected:
        with project.warehouse.transaction() as connection:
            rejected = snapshot.database.sql(select, params=[run.id, kept]).to_arrow_reader(50_000)
            project.warehouse.write(connection, project.tables.rejected, rejected)
