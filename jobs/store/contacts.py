"""Who was put on a contact list, and who entered a campaign."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import sqlalchemy as sa

from .database import Database, Transaction
from .records import CampaignMember, Effect, Flag, Night, ReplacedFlag, Score
from .writers import Condition, Select

if TYPE_CHECKING:
    import pyarrow as pa

MEMBER_COLUMNS = "campaign customer_id entered_on arm control_share"


class Spent(NamedTuple):
    """What the earlier nights of a budget period used."""

    contacts: int = 0
    last_priority: int = 0


@dataclass(frozen=True)
class Contacts:
    database: Database

    def listed_on(self, date: dt.date) -> Iterator["pa.Table"]:
        """The ids on a date's present list. The control group counts too, so that it stays like the flagged."""
        return self.database.batches(self._listed([date]))

    def listed_between(self, first: dt.date, last: dt.date) -> Iterator["pa.Table"]:
        """The ids on any live list of those dates, even one that was replaced later."""
        return self.database.batches(self._listed(self._live_dates(first, last)), self._replaced(first, last))

    def list_dates(self, latest: Night, since: dt.date) -> list[dt.date]:
        """Those whose flags make up the present list. A date that is not live stands alone."""
        return self._live_dates(since, latest.score_date) if latest.live else [latest.score_date]

    def to_contact(self, latest: Night, since: dt.date, limit: int | None = None) -> "pa.Table":
        """The present list in order, less those who may no longer be contacted."""
        flags, scores = self.database.tables[Flag], self.database.tables[Score]
        dates, later = self.list_dates(latest, since), flags.alias()
        is_outdated = (
            later.c.score_date.in_(dates),
            later.c.score_date > flags.c.score_date,
            later.c.status.in_(["flagged", "control", "backfires"]),
        )
        of_scores = "risk_tier churn_probability uplift customer_value expected_profit segments"
        listed = (
            sa.select(*flags.c["priority", "customer_id", "why_1", "why_2", "why_3", "score_date"])
            .add_columns(*scores.c[*of_scores.split()])
            .join_from(flags, scores, scores.c.customer_id == flags.c.customer_id)
            .where(flags.c.score_date.in_(dates), flags.c.status == "flagged")
            .where(scores.c.score_date == latest.score_date, scores.c.contactable)
            .order_by(flags.c.priority, flags.c.score_date)
        )
        return self.database.arrow(_not_in(listed, later, *is_outdated).limit(limit))

    def spent(self, first: dt.date, last: dt.date) -> Spent:
        """A list that was replaced or withdrawn counts too, since the team may have acted on it."""
        if first > last:
            return Spent()
        flags, members = self.database.columns(Flag), self.database.tables[CampaignMember]
        replaced = _not_in(self._replaced(first, last), members, members.c.arm == "control")
        flagged = self._listed(self._live_dates(first, last), "flagged")
        customers = sa.union(flagged, replaced).subquery()
        ((contacts,),) = self.database.warehouse.rows(sa.select(sa.func.count()).select_from(customers))
        ((priority,),) = self.database.warehouse.rows(flagged.with_only_columns(sa.func.max(flags.priority)))
        return Spent(contacts, priority or 0)

    def flagged_without_control(self, first: dt.date, last: dt.date) -> "pa.Array":
        members = self.database.tables[CampaignMember]
        had_entered = members.c.entered_on <= self.database.columns(ReplacedFlag).flagged_on
        replaced = _not_in(self._replaced(first, last), members, had_entered)
        listed = self._listed(self._live_dates(first, last, with_control=False), "flagged")
        return self.database.arrow(listed.distinct(), replaced.distinct())[0]

    def keep_list(self, transaction: Transaction, date: dt.date) -> None:
        """Before a live date's flags are deleted: the team may have acted on them."""
        flags, replaced = self.database.columns(Flag), self.database.tables[ReplacedFlag]
        listed = self._listed([date]).add_columns(flags.score_date.label("flagged_on"))
        transaction.insert_from(ReplacedFlag, _not_in(listed, replaced, replaced.c.flagged_on == date))

    def members(self, columns: str = MEMBER_COLUMNS, **equal: object) -> "pa.Table":
        return self.database.arrow(self.database.select(CampaignMember, columns, **equal))

    def campaign_ends(self) -> dict[str, dt.date]:
        """Each campaign's last night. One whose nights were all replaced or withdrawn still has its members."""
        members = self.database.columns(CampaignMember)
        entries = sa.select(members.campaign, sa.func.max(members.entered_on)).group_by(members.campaign)
        nights = {night.campaign: night.score_date for night in self.database.find(Night) if night.campaign}
        return dict(self.database.warehouse.rows(entries)) | nights

    def arms(self) -> dict[tuple[str, str], tuple[int, int, dt.date, dt.date]]:
        """By campaign and arm, of the members with a known outcome: how many, churners, first and last entry."""
        members, count = self.database.columns(CampaignMember), sa.func.count
        figures = (
            count(),
            count(sa.case((members.churned, 1))),
            sa.func.min(members.entered_on),
            sa.func.max(members.entered_on),
        )
        select = sa.select(members.campaign, members.arm, *figures).where(members.churned.is_not(None))
        return {
            row[:2]: row[2:]
            for row in self.database.warehouse.rows(select.group_by(members.campaign, members.arm))
        }

    def replace_effects(self, effects: list[Effect]) -> None:
        with self.database.transaction() as transaction:
            transaction.delete(Effect)
            transaction.insert(*effects)

    def _live_dates(self, first: dt.date, last: dt.date, *, with_control: bool = True) -> list[dt.date]:
        nights = self.database.find(Night, self.database.columns(Night).score_date.between(first, last))
        return [night.score_date for night in nights if night.live and (with_control or not night.campaign)]

    def _listed(self, dates: list[dt.date], statuses: str = "flagged control") -> Select:
        flags = self.database.columns(Flag)
        on_dates = flags.score_date.in_(dates) if dates else sa.false()
        return sa.select(flags.customer_id).where(on_dates, flags.status.in_(statuses.split()))

    def _replaced(self, first: dt.date, last: dt.date) -> Select:
        replaced = self.database.columns(ReplacedFlag)
        return sa.select(replaced.customer_id).where(replaced.flagged_on.between(first, last))


def _not_in(select: Select, other: sa.FromClause, *conditions: Condition) -> Select:
    """Less the customers who have such a row in `other`. BigQuery often refuses NOT EXISTS on a view."""
    same = other.c.customer_id == select.selected_columns.customer_id
    return select.outerjoin(other, sa.and_(same, *conditions)).where(other.c.customer_id.is_(None))
