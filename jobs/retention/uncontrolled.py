"""Contacts made with no control group: who had one, and an estimate of what it did to their churn."""

import datetime as dt
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from numpy.typing import NDArray

from churn_models.frames import column_at, stack

from ..nights import published_from
from ..project import Project
from ..snapshot.ids import as_ids

# The expected churn of the contacted is extrapolated from less risky customers, which widens its error.
EXTRAPOLATION_VARIANCE = 4
LEAST_EFFECT = 0.1  # a smaller gap may well be the model's own error


def contacted_between(project: Project, ids: pa.Array, first: dt.date, last: dt.date) -> NDArray[np.bool_]:
    """Which of `ids` were flagged from `first` to `last`, on a live night with no control group."""
    tables = project.tables
    flags, replaced, members = tables.flags.c, tables.replaced_flags.c, tables.campaign.c
    nights = published_from(project, first)
    dates = [
        night.score_date for night in nights if night.live and not night.campaign and night.score_date <= last
    ]
    in_a_campaign = sa.exists().where(
        members.customer_id == replaced.customer_id, members.entered_on <= replaced.flagged_on
    )
    selects = [
        sa.select(replaced.customer_id).where(replaced.flagged_on.between(first, last), ~in_a_campaign)
    ]
    if dates:
        selects.append(sa.select(flags.customer_id).where(flags.score_date.in_(dates), flags.retention_flag))
    batches = [batch for select in selects for batch in project.warehouse.stream_select(select.distinct())]
    contacted = as_ids(column_at(stack(batches), 0), tables.id_type)
    return np.asarray(pc.is_in(ids, contacted).to_numpy(zero_copy_only=False))


def contacted_around(
    project: Project, ids: pa.Array, days: NDArray[np.datetime64], horizon: dt.timedelta | None
) -> NDArray[np.bool_]:
    """Rows whose label a contact may have changed. An undated label covers every contact so far."""
    if horizon is None:
        return contacted_between(project, ids, dt.date.min, project.today())
    contacted, reach = np.zeros(len(ids), bool), horizon - dt.timedelta(1)
    nights = np.array([night.score_date for night in published_from(project, dt.date.min)], "datetime64[D]")
    for day in np.unique(days):
        if (abs(nights - day) <= np.timedelta64(reach)).any():
            rows = days == day
            contacted[rows] = contacted_between(
                project, ids.filter(rows), day.item() - reach, day.item() + reach
            )
    return contacted


def contact_odds_ratio(project: Project) -> float | None:
    """How many times higher the contacted customers' odds of churn would be without it. None if chance explains it."""
    performance = project.tables.performance
    measured = sa.select(performance).where(
        performance.c.model == "blend", performance.c.contacted_expected_churners > 0
    )
    nights = project.warehouse.rows(measured.order_by(performance.c.score_date))
    if not nights:
        return None
    contacted, observed, expected, untreated_churners = (
        sum(getattr(night, name) for night in nights)
        for name in ("contacted", "contacted_churners", "contacted_expected_churners", "churners")
    )
    # Nights within one horizon count the same departures again.
    horizons = 1 + (nights[-1].score_date - nights[0].score_date).days / (
        project.settings.data.horizon_days or 1
    )
    repeats = max(len(nights) / horizons, 1)
    error = math.sqrt(repeats * (expected + EXTRAPOLATION_VARIANCE * expected**2 / untreated_churners))
    if abs(expected - observed) < max(2 * error, LEAST_EFFECT * expected):
        return None
    odds_without, odds_with = ((count + 0.5) / (contacted - count + 0.5) for count in (expected, observed))
    return float(odds_without / odds_with)


def without_effect(
    weights: NDArray[np.float64], churned: NDArray[np.bool_], odds_ratio: float
) -> NDArray[np.float64]:
    """Weights under which the odds of churn are `odds_ratio` times higher, and the total stays the same.

    Skipping these rows instead would drop the riskiest customers, and choose rows by their own future.
    """
    scaled = weights * np.where(churned, odds_ratio, 1)
    return np.asarray(scaled * weights.sum() / scaled.sum())
