"""The model registry: the versions, the rows that each was trained on, and which one is champion."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import sqlalchemy as sa

from ..errors import UsageError
from ..warehouse.types import now
from .database import Database, Transaction
from .model_files import ModelFiles
from .records import Model, ModelEvent, TrainingRow
from .runs import OpenRun, who

if TYPE_CHECKING:
    import pyarrow as pa


def beats_chance(auc: float, auc_low: float) -> bool:
    """By three standard errors, not two: one shuffled label set in forty would pass the interval itself."""
    return auc - 1.5 * (auc - auc_low) > 0.5


@dataclass(frozen=True)
class Registry:
    database: Database
    files: ModelFiles

    def champion(self) -> Model | None:
        return self.database.first(Model, status="champion")

    def find(self, version: int | None = None) -> Model:
        """A version, or by default the champion."""
        if version is None:
            found, remedy = self.champion(), "No model has been promoted yet. Run `churn retrain` first."
        else:
            found = self.database.first(Model, model_version=version)
            remedy = f"There is no model version {version}. `churn models list` shows them."
        if found is None:
            raise UsageError(remedy)
        return found

    def next_version(self) -> int:
        newest = self.database.first(Model, order_by="-model_version")
        return newest.model_version + 1 if newest else 1

    def last_event(self) -> int:
        """Goes up by one with each change of champion."""
        event = self.database.first(ModelEvent, order_by="-event_number")
        return event.event_number if event else 0

    def training_rows(self, model: Model, columns: str) -> "pa.Table":
        return self.database.arrow(
            self.database.select(TrainingRow, columns, model_version=model.model_version)
        )

    def register(self, run: OpenRun, model: Model, training_rows: "pa.Table", last_event: int) -> Model:
        """A new champion is promoted only if `last_event`, from when it was compared, is still the newest."""
        with run.succeeding(model_version=model.model_version) as transaction:
            champions, events = self._lock(transaction)
            if model.status == "champion" and events != last_event:
                verdict = f"The champion was changed while it trained. {model.verdict}"
                model = replace(model, status="challenger", verdict=verdict)
            transaction.insert(model)
            transaction.load(TrainingRow, training_rows.to_batches(50_000))
            if model.status == "champion":
                self._make_champion(transaction, model.model_version, "promote", model.verdict)
            # Those of the champion and the version that a rollback would bring back are still needed.
            kept = {model.model_version, *champions[-1 if model.status == "champion" else -2 :]}
            transaction.delete(TrainingRow, self.database.columns(TrainingRow).model_version.not_in(kept))
        return model

    def promote(self, version: int, reason: str) -> None:
        model = self.find(version)
        if not beats_chance(model.auc, model.auc_low):
            raise UsageError(
                f"Version {version} is no better than chance (AUC {model.auc:.3f}), so it cannot be promoted."
            )
        self.files.load(model)  # so that a damaged model is found now, not tonight
        with self.database.transaction() as transaction:
            if self._lock(transaction)[0][-1:] != [version]:
                self._make_champion(transaction, version, "promote", reason)

    def rollback(self, reason: str) -> int:
        """Bring back the version that the champion replaced. Each further rollback goes one further back."""
        with self.database.transaction() as transaction:
            champions, _ = self._lock(transaction)
            if len(champions) < 2:
                raise UsageError("There is no earlier champion to roll back to.")
            self.files.load(self.find(champions[-2]))
            self._make_champion(transaction, champions[-2], "rollback", reason)
        return champions[-2]

    def _lock(self, transaction: Transaction) -> tuple[list[int], int]:
        """Makes other changes wait. Returns the champions not rolled back, oldest first, and the last event."""
        transaction.lock_state()
        table = self.database.tables[ModelEvent]
        champions: list[int] = []
        events = transaction.state.execute(sa.select(table).order_by(table.c.event_number)).all()
        for event in events:
            champions = [*champions, event.model_version] if event.action == "promote" else champions[:-1]
        return champions, len(events)

    def _make_champion(self, transaction: Transaction, version: int, action: str, reason: str) -> None:
        champions, events = self._lock(transaction)
        transaction.update(Model, {"status": "retired"}, status="champion")
        transaction.update(Model, {"status": "champion"}, model_version=version)
        transaction.insert(
            ModelEvent(
                event_number=events + 1,
                action=action,
                model_version=version,
                previous_version=champions[-1] if champions else None,
                changed_at=now(),
                changed_by=who(),
                reason=reason,
            )
        )
