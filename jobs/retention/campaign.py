"""A campaign with a control group, and how to see past its effect when learning from outcomes."""

import datetime as dt
import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from numpy.typing import NDArray

from churn_models.frames import as_text, column_at, stack
from churn_models.values import as_dates

from ..project import Project
from ..settings import Settings
from ..snapshot.ids import as_ids


def control_salt(settings: Settings) -> str:
    return settings.retention.control_salt or settings.name


def campaign_of(settings: Settings) -> str | None:
    """Another share, salt or start makes other groups, and so another campaign."""
    retention = settings.retention
    identity = f"{retention.control_share!r}:{control_salt(settings)}:{retention.campaign_start}"
    return hashlib.sha256(identity.encode()).hexdigest()[:8] if retention.control_share else None


class Treatments:
    """Who entered each campaign, when, and in which arm."""

    def __init__(self, project: Project) -> None:
        published, members = project.tables.published, project.tables.campaign
        # A campaign whose nights were all replaced or withdrawn still has its members.
        last_nights = {
            campaign: last_night
            for table, day in ((members, members.c.entered_on), (published, published.c.score_date))
            for campaign, last_night in project.warehouse.rows(
                sa.select(table.c.campaign, sa.func.max(day))
                .where(table.c.campaign.is_not(None))
                .group_by(table.c.campaign)
            )
        }
        self.campaigns: list[tuple[dt.date, pa.Table]] = []
        for campaign, last_night in last_nights.items():
            columns = (members.c.customer_id, members.c.entered_on, members.c.arm, members.c.control_share)
            table = stack(
                list(
                    project.warehouse.stream_select(sa.select(*columns).where(members.c.campaign == campaign))
                )
            )
            ids = as_ids(column_at(table, 0), project.tables.id_type)
            self.campaigns.append((last_night, table.set_column(0, "customer_id", ids)))

    def weights(
        self, ids: pa.Array, dates: NDArray[np.datetime64], horizon_days: int, *, for_good: bool = False
    ) -> NDArray[np.float64]:
        """For outcomes over [date, date + horizon): 0 if a contact may have changed it, and 1 if none was due.

        A control customer stands for all who were picked as they were, so weighs 1 / control share. The two
        arms are alike until the night that they enter, which makes this unbiased however long an offer works.
        A campaign stops counting one horizon after its last night, unless `for_good`.
        """
        weights, treated = np.ones(len(ids)), np.zeros(len(ids), bool)
        horizon = np.timedelta64(horizon_days, "D")
        for last_night, members in self.campaigns:
            member = members.take(pc.index_in(ids, members["customer_id"]))
            entered_on = as_dates(column_at(member, 1)).to_numpy(zero_copy_only=False)
            touched = (entered_on < dates + horizon) & (
                for_good | (dates <= np.datetime64(last_night) + horizon)
            )
            control = pc.fill_null(pc.equal(as_text(column_at(member, 2)), "control"), False).to_numpy(
                zero_copy_only=False
            )
            share = column_at(member, 3).cast(pa.float64()).to_numpy(zero_copy_only=False)
            treated |= touched & ~control
            weights = np.where(touched & control, np.fmax(weights, 1 / share), weights)
        return np.where(treated, 0, weights)
