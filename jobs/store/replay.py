"""The store of a backtest: tables that are thrown away, and what it must still read from the project's own."""

import datetime as dt
from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa

from . import Store
from .checks import CheckLog
from .contacts import MEMBER_COLUMNS, Contacts
from .database import Database
from .model_files import ModelFiles
from .records import CampaignMember


@dataclass(frozen=True)
class _ReplayedContacts(Contacts):
    """The replayed lists cool down, but changed nobody's outcome. The real campaigns up to `today` did."""

    real: Contacts
    today: dt.date

    def flagged_without_control(self, first: dt.date, last: dt.date) -> pa.Array:
        return self.database.arrow(self._listed([]))[0]

    def members(self, columns: str = MEMBER_COLUMNS, **equal: object) -> pa.Table:
        real = self.real.database
        has_entered = real.columns(CampaignMember).entered_on < self.today
        return real.arrow(real.select(CampaignMember, columns, has_entered, **equal))

    def campaign_ends(self) -> dict[str, dt.date]:
        return {name: min(end, self.today) for name, end in self.real.campaign_ends().items()}


@dataclass(frozen=True)
class _ReplayedChecks(CheckLog):
    real: CheckLog
    also_accepted: Collection[str]

    def accepted(self, date: dt.date) -> set[str]:
        return self.real.accepted(date).union(self.also_accepted)


class ReplayStore(Store):
    """`real` is only read. It is None before the project's first retrain."""

    def __init__(
        self,
        database: Database,
        model_files: ModelFiles,
        *,
        name: str,
        real: Store | None,
        today: dt.date,
        accepted: Collection[str],
    ) -> None:
        super().__init__(database, model_files, name=name, settings_json="{}")
        real = real or self
        self.customers = real.customers  # for those who were forgotten
        self.contacts = _ReplayedContacts(database, real.contacts, today)
        self.checks = _ReplayedChecks(database, self.registry, real.checks, accepted)
