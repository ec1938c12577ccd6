"""Reads a run's snapshot and checks it: the first two steps of `score` and `validate`."""

import datetime as dt
import json
from contextlib import suppress

from ..checks.columns import check_columns
from ..checks.gate import Gate
from ..checks.learn_suite import SUITE_FILE
from ..checks.night import check_header, check_night
from ..checks.previous_night import check_changes, find_previous
from ..checks.profiles import PROFILE_FILE, Histogram, read_profiles
from ..checks.sources import check_sources
from ..checks.user_suite import not_overridden, read_user_suite, run_user_suite
from ..console import Progress
from ..project import Project
from ..snapshot.extract import Snapshot, extract
from ..snapshot.loaded_model import LoadedModel
from ..snapshot.scratch import Scratch
from ..snapshot.stager import MissingColumns, Stager, columns_named_by
from ..spark.session import Spark
from ..store.records import NightChange
from ..store.runs import OpenRun

MOST_REJECTED_KEPT = 100_000  # of a refused snapshot, where they could be every row, night after night
_REJECTED = (
    "SELECT $run_id AS run_id, source_row, customer_id, reason FROM rejected ORDER BY source_row LIMIT $kept"
)


class Inspection:
    def __init__(
        self, project: Project, run: OpenRun, model: LoadedModel, date: dt.date, spark: Spark
    ) -> None:
        self.project, self.run, self.model, self.date, self.spark = project, run, model, date, spark
        self.gate = Gate(project.store.checks, run.id, date)
        self._profiles, self.score_profile = read_profiles(model.bundle.attachments[PROFILE_FILE])
        self._previous = find_previous(project.store, model, date)
        self._user_suite = read_user_suite(project.folder)
        if self._user_suite:
            spark.start()
        # The model of the night before scores a sample too, and the user's suite may ask for any column.
        wanted = [*model.bundle.encoder.names_, *columns_named_by(project.settings)]
        wanted += self._previous.columns if self._previous else []
        self._queries = project.queries.for_model(
            model.bundle.attachments, None if self._user_suite else wanted
        )

    def close(self) -> None:
        """A backfill holds one night in staging at a time. What cannot be removed now goes with the job's folder."""
        with suppress(Exception):
            self.spark.shared.remove(self.run.id)

    def read(self, scratch: Scratch, progress: Progress) -> Snapshot:
        stager = Stager(
            settings=self.project.settings,
            encoder=self.model.bundle.encoder,
            seen=self.model.seen,
            sampled_from=self._previous.customers if self._previous else None,
            trained_on=self.model.bundle.card["data"],
            id_type=self.project.store.id_type,
            forgotten=self.project.store.customers.forgotten(),
            date=self.date,
            folder=self.spark.shared / self.run.id,
            keep_source_columns=bool(self._user_suite),
        )
        query = self._queries.for_run("snapshot", self.date, self.run.note_sql)
        try:
            snapshot = extract(self._queries, query, stager, scratch, self.spark, progress)
        except MissingColumns as missing:
            self.gate.admit(check_header(stager.required, missing.names))
            raise
        self.run.rows_read = snapshot.rows
        return snapshot

    def check(self, snapshot: Snapshot) -> tuple[dict[str, Histogram], list[NightChange]]:
        """Raises DataRefused if a critical check fails. Returns what it measured on the way."""
        project, stager = self.project, snapshot.stager
        learned = json.loads(self.model.bundle.attachments[SUITE_FILE])["expectations"]
        feeds = self._queries.feeds(self.date)
        checks = check_header(stager.required, missing=[]) + check_night(project, snapshot, feeds)
        checks += check_sources(project.settings, feeds, snapshot.data_date or self.date)
        of_columns, histograms = check_columns(
            snapshot, self.spark, not_overridden(learned, self._user_suite), self._profiles
        )
        of_changes, changes = check_changes(project, snapshot, self._previous, self.model)
        checks += of_columns + of_changes
        if self._user_suite:
            checks += run_user_suite(self.spark.session(), stager.source_folder, self._user_suite)

        allowed = int(project.settings.checks.max_rejected_share * snapshot.rows)
        kept = max(MOST_REJECTED_KEPT, allowed) + snapshot.rows_forgotten
        rejected = snapshot.scratch.query(
            _REJECTED, rejected=snapshot.rejected_rows, run_id=self.run.id, kept=kept
        )
        self.gate.admit(checks, rejected.batches())
        return histograms, changes
