"""The published nights: writing one whole, reading its scores, adding its outcomes, and removing it."""

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..settings import HistorySettings, RetentionSettings
from .contacts import Contacts
from .database import Database, Transaction
from .records import (
    CampaignMember,
    Flag,
    Night,
    Performance,
    Reason,
    RejectedRow,
    ReplacedFlag,
    Run,
    Score,
    Segment,
)
from .runs import OpenRun
from .tables import Record

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Nights:
    database: Database
    contacts: Contacts

    def all(self) -> list[Night]:
        """Oldest first."""
        return self.database.find(Night)

    def on(self, date: dt.date) -> Night | None:
        return self.database.first(Night, score_date=date)

    def latest(self, before: dt.date = dt.date.max, **equal: object) -> Night | None:
        return self.database.first(
            Night, self.database.columns(Night).score_date < before, order_by="-score_date", **equal
        )

    def scores(self, date: dt.date, columns: str, **equal: object) -> Iterator["pa.Table"]:
        return self.database.batches(self.database.select(Score, columns, score_date=date, **equal))

    def probabilities(self, date: dt.date, ids: "pa.Array") -> "pa.Table":
        """The id and probability of those of a few thousand customers who were scored on the date."""
        from .arrow import typed

        among = self.database.columns(Score).customer_id.in_(ids.to_pylist())
        select = self.database.select(Score, "customer_id churn_probability", among, score_date=date)
        rows = self.database.warehouse.rows(select)  # with bound values, since ids are users' text
        return typed(list(zip(*rows, strict=True)) or [[], []], select, self.database.id_type)

    def publish(
        self,
        run: OpenRun,
        night: Night,
        tables: Mapping[type[Record], Iterable["pa.RecordBatch"]],
        records: Iterable[Sequence[Record]],
        rows_rejected: int,
        *,
        retention: RetentionSettings,
    ) -> None:
        """In one transaction: a reader sees all of the night, or the night before."""
        others = {other.score_date: other for other in self.all()}
        replaced = others.pop(night.score_date, None)
        open_dates = _open_dates([*others.values(), night], retention)
        with run.succeeding(rows_scored=night.customers, rows_rejected=rows_rejected) as transaction:
            if replaced:
                self._delete(transaction, replaced, keep_list=True)
            transaction.load_all(tables)
            for alike in records:
                transaction.load_records(alike)
            self._mark_open(transaction, list(others.values()), open_dates)
            transaction.insert(replace(night, is_open=night.score_date in open_dates))

    def update_statistics(self) -> None:
        warehouse, manifest = self.database.warehouse, self.database.manifest
        large = [self.database.tables[kind] for kind in (Score, Flag, Reason)]
        warehouse.dialect.after_publish(
            warehouse, [*manifest.rows.values(), manifest.table] if manifest else large
        )

    def unpublish(
        self, run: OpenRun, night: Night, *, keep_contacts: bool, retention: RetentionSettings
    ) -> None:
        others = [other for other in self.all() if other.score_date != night.score_date]
        with run.succeeding() as transaction:
            self._delete(transaction, night, keep_list=keep_contacts)
            transaction.delete(Performance, score_date=night.score_date)
            if not keep_contacts:
                transaction.delete(CampaignMember, entered_on=night.score_date)
                transaction.delete(ReplacedFlag, flagged_on=night.score_date)
            self._mark_open(transaction, others, _open_dates(others, retention))

    def record_outcomes(
        self,
        date: dt.date,
        performance: Sequence[Performance],
        segments: Sequence[Segment],
        entrants: "pa.Table",
        outcome_rows: int | None,
    ) -> None:
        """`segments` need only their key and their two rates. `entrants` replace the date's campaign members."""
        rates, measured = {(row.segment, row.segment_value): row for row in segments}, []
        for row in self.database.find(Segment, score_date=date) if rates else ():
            known = rates.get((row.segment, row.segment_value), row)
            measured.append(replace(row, predicted_rate=known.predicted_rate, churn_rate=known.churn_rate))
        # A bulk load beats an UPDATE for each row.
        with self.database.transaction() as transaction:
            for rows in filter(None, (performance, measured)):
                transaction.delete(type(rows[0]), score_date=date)
                transaction.load_records(rows)
            transaction.delete(CampaignMember, entered_on=date)
            transaction.load(CampaignMember, entrants.to_batches())
            transaction.update(Night, {"evaluated": True, "outcome_rows": outcome_rows}, score_date=date)

    def prune(self, settings: HistorySettings, today: dt.date, *, flags_needed_days: int) -> None:
        """Apply history.keep_days to the tables that have a row per customer."""
        if settings.keep_days is None:
            return
        nights, columns = self.all(), self.database.columns
        latest = min(nights[-1].score_date, today)  # a mistyped year must not age everything at once
        cutoff, needed_from = (
            latest - dt.timedelta(settings.keep_days),
            latest - dt.timedelta(flags_needed_days),
        )
        month_ends = {(night.score_date.year, night.score_date.month): night.score_date for night in nights}
        spared = set(month_ends.values()) if settings.keep_month_ends else set()
        expired = [night for night in nights if night.score_date <= cutoff and night.score_date not in spared]
        old_runs = self.database.select(Run, "run_id", columns(Run).score_date <= cutoff)
        with self.database.transaction() as transaction:
            transaction.delete(RejectedRow, columns(RejectedRow).run_id.in_(old_runs))
        with self.database.transaction() as transaction:
            if dates := [night.score_date for night in expired if not night.pruned]:
                for kind in (Score, Reason):
                    transaction.delete(kind, columns(kind).score_date.in_(dates))
                transaction.update(Night, {"pruned": True}, columns(Night).score_date.in_(dates))
            dates = [night.score_date for night in expired if night.score_date < needed_from]
            if not settings.keep_flags:
                transaction.delete(Flag, columns(Flag).score_date.in_(dates))
                transaction.delete(ReplacedFlag, columns(ReplacedFlag).flagged_on < min(cutoff, needed_from))

    def _delete(self, transaction: Transaction, night: Night, *, keep_list: bool) -> None:
        """The date's runs and realised figures stay on record."""
        if keep_list and night.live:
            self.contacts.keep_list(transaction, night.score_date)
        for kind, table in self.database.tables.items():
            if "score_date" in table.primary_key.columns and kind is not Performance:
                transaction.delete(kind, score_date=night.score_date)

    def _mark_open(self, transaction: Transaction, nights: Sequence[Night], open_dates: set[dt.date]) -> None:
        dates = self.database.columns(Night).score_date
        for is_open in (True, False):
            if changed := [
                night.score_date
                for night in nights
                if night.is_open != is_open == (night.score_date in open_dates)
            ]:
                transaction.update(Night, {"is_open": is_open}, dates.in_(changed))


def _open_dates(nights: Sequence[Night], retention: RetentionSettings) -> set[dt.date]:
    """Stored, because date arithmetic in a view would need one version for each engine."""
    latest = max((night.score_date for night in nights), default=dt.date.max)
    return {
        night.score_date
        for night in nights
        if night.live and night.score_date >= retention.first_open(latest)
    }
