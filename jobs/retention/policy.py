"""The retention policy: what becomes of each customer who is at risk or worth contacting."""

from importlib.resources import files

from ..settings import RetentionSettings
from ..snapshot.scratch import Relation
from .offer import Offer

DEFAULT_LIST_SHARE = 0.2  # a threshold alone flags nearly everyone when churn is common or the model is weak


def offer_of(settings: RetentionSettings) -> Offer | None:
    cost, acceptance_rate = settings.offer_cost, settings.acceptance_rate
    return None if cost is None or acceptance_rate is None else Offer(cost, acceptance_rate)


def decide(scores: Relation, cooling: Relation, settings: RetentionSettings, salt: str) -> Relation:
    """The candidates among `scores`, with a status and a priority. `cooling` has the ids contacted too recently."""
    has_own_limit = settings.by_profit or settings.max_contacts is not None
    return scores.scratch.query(
        (files(__package__) / "decisions.sql").read_text("utf-8"),
        scores=scores,
        cooling=cooling,
        salt=salt,
        by_profit=settings.by_profit,
        max_contacts=settings.max_contacts,
        list_share=None if has_own_limit else DEFAULT_LIST_SHARE,
        control_share=settings.control_share,
    ).stored()
