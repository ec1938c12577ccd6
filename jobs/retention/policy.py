"""The retention policy: what becomes of each customer who is at risk or worth contacting."""

import datetime as dt
from importlib.resources import files

from churn_models.uplift.model import UpliftModel
from churn_models.value.model import ValueModel

from ..errors import UsageError
from ..settings import RetentionSettings, Settings
from ..snapshot.scratch import Relation
from ..spark.offer import Offer
from ..store.nights import Nights

DEFAULT_LIST_SHARE = 0.2  # a threshold alone flags nearly everyone when churn is common or the model is weak


def offer_of(settings: Settings, uplift: UpliftModel | None, value: ValueModel | None = None) -> Offer:
    """An effect that an experiment has shown takes the place of the assumed one."""
    retention = settings.retention
    if retention.by_profit and not (retention.acceptance_rate or uplift):
        raise UsageError(
            "The model has learned no effect of a contact, so ranking by profit needs retention.acceptance_rate."
        )
    return Offer(
        cost=retention.offer_cost,
        acceptance_rate=(uplift.saved_share if uplift else None) or retention.acceptance_rate or 0,
        has_value=settings.has_value,
        by_effect=bool(uplift and uplift.beats_risk),
        by_value=bool(value and settings.estimates_value),
    )


def budget_spent(nights: Nights, settings: RetentionSettings, date: dt.date) -> int:
    """The flags of the earlier live nights in a date's budget period."""
    first = settings.period_start(date)
    return sum(night.flagged for night in nights.all() if night.live and first <= night.score_date < date)


def decide(
    scores: Relation,
    cooling: Relation,
    settings: RetentionSettings,
    offer: Offer,
    *,
    salt: str,
    date: dt.date,
    spent: int,
) -> Relation:
    """The candidates among `scores`, with a status and a priority. `cooling` has the ids contacted too recently."""
    has_own_limit = settings.by_profit or settings.max_contacts is not None
    return scores.scratch.query(
        (files(__package__) / "decisions.sql").read_text("utf-8"),
        scores=scores,
        cooling=cooling,
        salt=salt,
        draw=f"{salt}:{date}:",
        by_effect=offer.by_effect,
        must_pay=offer.must_pay,
        budget=None if settings.max_contacts is None else max(settings.max_contacts - spent, 0),
        spent=spent,
        list_share=None if has_own_limit else DEFAULT_LIST_SHARE,
        control_share=settings.control_share,
        explore_share=settings.explore_share,
    ).stored()
