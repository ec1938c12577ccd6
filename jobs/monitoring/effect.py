"""Whether the campaign worked: churn of flagged against control, from the night that each customer entered."""

import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from churn_models.frames import column_at, stack
from churn_models.metrics import Z_95
from churn_models.values import as_dates

from ..project import Project
from ..snapshot.ids import as_ids
from .performance import Write


def record_member_outcomes(project: Project, night: Any, outcomes: pa.Table) -> Write:
    members = project.tables.campaign
    entered = members.c.entered_on == night.score_date
    table = stack(list(project.warehouse.stream_select(sa.select(members).where(entered))))
    columns = {name: column_at(table, position) for position, name in enumerate(members.c.keys())}
    ids = as_ids(columns["customer_id"], project.tables.id_type)
    churned = outcomes["churned"].take(pc.index_in(ids, outcomes["customer_id"].cast(ids.type)))
    known = pa.table(
        columns | {"customer_id": ids, "entered_on": as_dates(columns["entered_on"]), "churned": churned}
    )

    def write(connection: sa.Connection) -> None:
        connection.execute(members.delete().where(entered))  # a bulk load beats an UPDATE for each customer
        project.warehouse.write(connection, members, known.to_batches())

    return write


def measure_effects(project: Project) -> None:
    members, effects = project.tables.campaign, project.tables.effects
    arms = project.warehouse.rows(
        sa.select(
            members.c.campaign,
            members.c.arm,
            sa.func.count().label("customers"),
            sa.func.count(sa.case((members.c.churned, 1))).label("churners"),
            sa.func.min(members.c.entered_on).label("first_date"),
            sa.func.max(members.c.entered_on).label("last_date"),
        )
        .where(members.c.churned.is_not(None))
        .group_by(members.c.campaign, members.c.arm)
    )
    controls = {arm.campaign: arm for arm in arms if arm.arm == "control"}
    rows = [
        _effect(arm, controls[arm.campaign])
        for arm in arms
        if arm.arm == "flagged" and arm.campaign in controls
    ]
    with project.warehouse.transaction() as connection:
        connection.execute(effects.delete())
        if rows:
            connection.execute(effects.insert(), rows)


def _effect(flagged: Any, control: Any) -> dict[str, Any]:
    """With Newcombe's interval for a difference of two rates, which holds for small groups and rare churn."""
    (treated, treated_low, treated_high), (held, held_low, held_high) = _wilson(flagged), _wilson(control)
    return {
        "campaign": flagged.campaign,
        "first_date": min(flagged.first_date, control.first_date),
        "last_date": max(flagged.last_date, control.last_date),
        "flagged": flagged.customers,
        "control": control.customers,
        "flagged_churn_rate": treated,
        "control_churn_rate": held,
        "effect": held - treated,
        "effect_low": held - treated - math.hypot(held - held_low, treated_high - treated),
        "effect_high": held - treated + math.hypot(held_high - held, treated - treated_low),
    }


def _wilson(arm: Any) -> tuple[float, float, float]:
    rate, size = arm.churners / arm.customers, arm.customers + Z_95**2
    centre = (arm.churners + Z_95**2 / 2) / size
    margin = Z_95 * math.sqrt(arm.churners * (1 - rate) + Z_95**2 / 4) / size
    return rate, centre - margin, centre + margin
