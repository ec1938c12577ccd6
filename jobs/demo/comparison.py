"""What a campaign's lists kept, and what lists by risk would have. Only a simulation can live both."""

import copy
import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .playback import Playback
from .population import Array
from .simulation import HORIZON_WEEKS, Simulation


@dataclass(frozen=True)
class Comparison:
    """In a year's fees of the customers who stay, against contacting nobody."""

    contacts: int
    by_effect: float
    by_risk: float
    margin: float  # of the 95% interval of their difference


def compare_with_risk(playback: Playback, start: Simulation) -> Comparison:
    """Over one cooldown from `start`, with as many contacts each week, and until the last of them has worn off."""
    days = [start.today + dt.timedelta(weeks=week) for week in range(HORIZON_WEEKS)]
    lists = {day: playback.flagged_on(day) for day in days}

    def riskiest(world: Simulation) -> list[str]:
        columns = "customer_id churn_probability customer_value"
        scores = playback.project.store.nights.scores(world.today, columns, contactable=True)
        ids, risk, value = (column.to_numpy() for column in pa.concat_tables(scores).columns)
        ranked = ids[np.argsort(-risk * value)]
        free = set(world.people.ids[world.subscribed & ~world.recently_contacted])
        return [customer for customer in ranked if customer in free][: len(lists[world.today])]

    def fees_kept(choose: Callable[[Simulation], list[str]]) -> Array:
        world = copy.deepcopy(start)
        for day in days:
            world.contact(choose(world))
            world.advance_to(day + dt.timedelta(weeks=1))
        world.advance_to(days[-1] + dt.timedelta(weeks=HORIZON_WEEKS))
        return np.asarray(12 * world.people.monthly_fee * world.subscribed)

    nobody, by_effect, by_risk = map(fees_kept, (lambda _: [], lambda world: lists[world.today], riskiest))
    return Comparison(
        contacts=sum(map(len, lists.values())),
        by_effect=(by_effect - nobody).sum(),
        by_risk=(by_risk - nobody).sum(),
        margin=1.96 * (by_effect - by_risk).std() * np.sqrt(len(nobody)),
    )
