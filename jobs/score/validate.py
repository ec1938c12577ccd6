"""`churn validate`: reads a snapshot and checks it. The nightly job starts with these same steps."""

import datetime as dt
from dataclasses import dataclass

from ..console import stage
from ..project import Project
from ..snapshot.loaded_model import LoadedModel
from ..snapshot.scratch import open_scratch
from ..snapshot.staging import staging_folder
from ..spark.session import Spark
from ..store.records import Check
from .inspection import Inspection


@dataclass(frozen=True)
class Validation:
    date: dt.date
    rows: int
    rejected: dict[str, int]
    checks: list[Check]


def validate(project: Project, date: dt.date | None = None) -> Validation:
    """Raises DataRefused if the nightly job would stop on this snapshot."""
    date, store = date or project.today(), project.store
    model, sql = LoadedModel.load(store.registry, store.registry.find()), project.queries["snapshot"].text
    with (
        store.runs.lock("validate") as lock,
        staging_folder(project, "validate") as folder,
        Spark(project.settings.spark, folder) as spark,
        store.runs.record(lock, "validate", date, sql=sql, model_version=model.record.model_version) as run,
        open_scratch(folder) as scratch,
    ):
        inspection = Inspection(project, run, model, date, spark)
        with stage("Reading the snapshot") as progress:
            snapshot = inspection.read(scratch, progress)
        with stage("Checking it"):
            inspection.check(snapshot)
        with run.succeeding(rows_rejected=snapshot.rows_rejected):
            return Validation(date, snapshot.rows, snapshot.rejected, inspection.gate.checks)
