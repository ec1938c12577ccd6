"""A campaign with a control group, and how to remove its effect when learning from outcomes."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..settings import Settings
from ..store.contacts import Contacts


def control_salt(settings: Settings) -> str:
    return settings.retention.control_salt or settings.name


def campaign_of(settings: Settings) -> str | None:
    """Another share, salt or start makes other groups, and so another campaign."""
    retention = settings.retention
    identity = f"{retention.control_share!r}:{control_salt(settings)}:{retention.campaign_start}"
    return hashlib.sha256(identity.encode()).hexdigest()[:8] if retention.control_share else None


class Treatments:
    """Who entered each campaign, when, and in which arm."""

    def __init__(self, contacts: Contacts) -> None:
        self.campaigns = [
            (end, contacts.members(campaign=name)) for name, end in contacts.campaign_ends().items()
        ]

    def weights(
        self, ids: pa.Array, dates: NDArray[np.datetime64], horizon_days: int, *, permanent: bool = False
    ) -> NDArray[np.float64]:
        """For outcomes over [date, date + horizon): 0 if a contact may have changed it, and 1 if none was due.

        A control customer stands for all who were picked as they were, so weighs 1 / control share. The two
        arms are alike until the night that they enter, which makes this unbiased however long an offer works.
        A campaign stops counting one horizon after its last night, unless `permanent`.
        """
        weights, treated = np.ones(len(ids)), np.zeros(len(ids), bool)
        horizon = np.timedelta64(horizon_days, "D")
        for last_night, members in self.campaigns:
            member = members.take(pc.index_in(ids, members["customer_id"]))
            is_running = permanent | (dates <= np.datetime64(last_night) + horizon)
            touched = (member["entered_on"].to_numpy() < dates + horizon) & is_running
            control, share = member["arm"].to_numpy() == "control", member["control_share"].to_numpy()
            treated |= touched & ~control
            weights = np.where(touched & control, np.fmax(weights, 1 / share), weights)
        return np.where(treated, 0, weights)
