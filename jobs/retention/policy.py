"""The retention policy: what becomes of each customer who is at risk or worth contacting."""

import datetime as dt
from importlib.resources import files

from churn_models.uplift.model import UpliftModel
from churn_models.value.model import ValueModel

from ..errors import UsageError
from ..settings import RetentionSettings, Settings
from ..snapshot.scratch import Relation
from ..spark.offer import Offer
from ..store.contacts import Spent

DEFAULT_LIST_SHARE = 0.2  # a threshold alone flags nearly everyone when churn is common or the model is weak


def offer_of(settings: Settings, uplift: UpliftModel | None, value: ValueModel | None = None) -> Offer:
    """An effect that an experiment has shown takes the place of the assumed one."""
    retention, by_effect = settings.retention, bool(uplift and uplift.beats_risk)
    measured = uplift.saved_share if uplift else None
    if retention.by_profit and not (retention.acceptance_rate or measured or by_effect):
        raise UsageError(
            "The model has learned no effect of a contact, so ranking by profit needs retention.acceptance_rate."
        )
    return Offer(
        cost=retention.offer_cost,
        acceptance_rate=measured or retention.acceptance_rate or 0,
        has_value=settings.has_value,
        by_effect=by_effect,
        explore_share=retention.explore_share,
        by_value=bool(value and settings.estimates_value),
    )


def decide(
    scores: Relation,
    cooling: Relation,
    settings: RetentionSettings,
    offer: Offer,
    *,
    salt: str,
    date: dt.date,
    spent: Spent,
) -> Relation:
    """The candidates among `scores`, with a status and a priority. `cooling` has the ids contacted too recently."""
    has_own_limit = settings.by_profit or settings.max_contacts is not None
    return scores.scratch.query(
        (files(__package__) / "decisions.sql").read_text("utf-8"),
        scores=scores,
        cooling=cooling,
        salt=salt,
        draw=f"{salt}:{date}:",
        tested_only=offer.tested_only,
        must_pay=offer.must_pay,
        budget=None if settings.max_contacts is None else max(settings.max_contacts - spent.contacts, 0),
        last_priority=spent.last_priority,
        list_share=None if has_own_limit else DEFAULT_LIST_SHARE,
        control_share=settings.control_share,
        explore_share=offer.explore_share,
    ).stored()
