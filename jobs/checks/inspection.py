"""Reads a run's snapshot and puts it through every check: the first two steps of `score` and `validate`."""

import json
from pathlib import Path
from typing import Any

import duckdb

from churn_models.bundle import Bundle

from ..console import Progress
from ..monitoring.drift import PROFILE_FILE, DriftMeter
from ..runs import Run
from ..snapshot.extract import Snapshot, extract
from ..snapshot.ids import Forgotten
from ..snapshot.stager import MissingColumns, Stager
from ..spark.session import Spark
from ..training.trained_rows import SeenLabels
from .changes import Change
from .earlier import check_changes, find_earlier
from .gate import Gate
from .learned import run_learned
from .learning import SUITE_FILE
from .night import check_columns, check_night
from .own_suite import not_overridden, read_own_suite, run_own_suite

MOST_REJECTED_KEPT = 100_000  # of a refused snapshot, where they could be every row, night after night


class Inspection:
    def __init__(self, run: Run, model: Any, bundle: Bundle, spark: Spark) -> None:
        assert run.date
        self.run, self.model, self.bundle, self.spark = run, model, bundle, spark
        self.earlier = find_earlier(run.project, model, bundle, run.date)
        self.changes: list[Change] = []
        self.gate = Gate(run)
        self.drift = DriftMeter(bundle.attachments[PROFILE_FILE])
        self.own_suite = read_own_suite(run.project)
        if self.own_suite:
            spark.start()

    def read(self, folder: Path, database: duckdb.DuckDBPyConnection, progress: Progress) -> Snapshot:
        assert self.run.date
        project = self.run.project
        stager = Stager(
            settings=project.settings,
            encoder=self.bundle.encoder,
            seen=SeenLabels.of(project, self.model),
            sampled_from=self.earlier.customers if self.earlier else None,
            trained_on=self.bundle.card["data"],
            id_type=project.tables.id_type,
            forgotten=Forgotten(project),
            date=self.run.date,
            folder=folder,
            keep_source_columns=bool(self.own_suite),
        )
        try:
            snapshot = extract(project, stager, database, self.spark, progress)
        except MissingColumns as missing:
            self.gate.admit(check_columns(stager.required, missing.names))
            raise
        self.run.rows_read = snapshot.rows
        return snapshot

    def check(self, snapshot: Snapshot) -> None:
        """Raises DataRefused if a critical check fails. The drift meter is fed in the same pass."""
        stager = snapshot.stager
        checks = check_columns(stager.required, missing=[]) + check_night(self.run.project, snapshot)
        if snapshot.rows:
            learned = json.loads(self.bundle.attachments[SUITE_FILE])["expectations"]
            checks += run_learned(snapshot, not_overridden(learned, self.own_suite), self.drift)
        compared, self.changes = check_changes(
            self.run.project, snapshot, self.earlier, self.model, self.bundle
        )
        checks += compared
        if self.own_suite:
            checks += run_own_suite(self.spark.session(), stager.source_folder, self.own_suite)
        self._record_rejected(snapshot)
        self.gate.admit(checks)

    def _record_rejected(self, snapshot: Snapshot) -> None:
        project = self.run.project
        kept = max(MOST_REJECTED_KEPT, int(project.settings.checks.max_rejected_share * snapshot.rows))
        kept += snapshot.rows_rejected - snapshot.faulty_rows
        select = (
            "SELECT ? AS run_id, source_row, customer_id, reason FROM rejected ORDER BY source_row LIMIT ?"
        )
        if snapshot.rows_rejected:
            with project.warehouse.transaction() as connection:
                rejected = snapshot.database.sql(select, params=[self.run.id, kept]).to_arrow_reader(50_000)
                project.warehouse.write(connection, project.tables.rejected, rejected)
