"""What churn means in a project, in a few words."""

from ..settings import Settings
from .wording import Nouns


def churn_meaning(settings: Settings, horizon_days: int | None = None) -> str:
    """To follow "Churn means:", such as "no purchase for 30 days". It holds the user's names as plain text.

    `horizon_days` is a model's, which the settings may have changed since it was trained.
    """
    data, days = settings.data, horizon_days or settings.data.horizon_days
    horizon = _days(days or 0)
    if not data.source:
        return f"{data.label} = {data.positive}" + (f" within {horizon}" if days else "")
    if settings.cancellations:
        return f"a cancellation within {horizon}"
    source = settings.sources[data.source]
    if source.start:
        grace = f" and is not renewed within {_days(source.grace_days)}" if source.grace_days > 1 else ""
        return f"the subscription ends within {horizon}{grace}"
    nouns = Nouns.of(data.source, source)
    return f"no {'purchase' if nouns.are_purchases else nouns.one} for {horizon}"


def _days(count: int) -> str:
    return "1 day" if count == 1 else f"{count} days"
