"""`churn validate`: reads a snapshot and checks it. The nightly job starts with these same steps."""

import datetime as dt
from dataclasses import dataclass

from . import registry
from .checks.engine import Check
from .checks.inspection import Inspection
from .console import stage
from .project import Project
from .runs import job_lock, recorded_run
from .spark.session import Spark
from .staging import scratch_database, staging_folder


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
        scratch_database(folder) as (scratch, database),
    ):
        inspection = Inspection(run, model, bundle, spark)
        with stage("Reading the snapshot") as progress:
            snapshot = inspection.read(scratch, database, progress)
        with stage("Checking it"):
            inspection.check(snapshot)
        with project.warehouse.transaction() as connection:
            run.succeed(connection, rows_rejected=snapshot.rows_rejected)
        return Validation(date, snapshot.rows, snapshot.rejected, inspection.gate.checks)
