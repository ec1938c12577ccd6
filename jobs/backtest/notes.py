"""What a reader must know to judge a backtest's figures."""

import datetime as dt
from collections.abc import Iterator

from .replay import Replay
from .results import Figures, ReplayedDate


def notes_on(replay: Replay, dates: list[ReplayedDate], totals: dict[str, Figures]) -> Iterator[str]:
    settings, offers = replay.past.settings, replay.lists.offers.values()
    if totals and totals["model"].repeats:
        yield (
            f"{totals['model'].repeats:,} of the model's contacts reached a churner whom an earlier list had reached. "
            "The totals count them as contacts, but not as churners again. A longer cooldown avoids such contacts."
        )
    if any(offer.by_effect for offer in offers):
        yield (
            "The model ranked by the effect of a contact, which a replay cannot show. It passes over churners "
            "whom no offer keeps, so these figures understate it."
        )
    elif any(offer.must_pay or offer.by_value for offer in offers):
        yield (
            "The model's list weighs each customer's value, and the rule's does not. It may pass over churners "
            "of little value, so compare the worth too."
        )
    if totals and totals["model"].worth and settings.estimates_value:
        yield "Worth is each customer's value at stake as it was estimated on the day, and not money counted later."
    if totals and totals["model"].profit:
        rates = " to ".join(
            dict.fromkeys(f"{end(o.acceptance_rate for o in offers):.0%}" for end in (min, max))
        )
        yield f"Profit assumes that an offer keeps {rates} of the churners whom it reaches, on every list alike."
    if _had_real_contacts(replay, dates[0].date, dates[-1].date):
        yield (
            "Customers may really have been contacted in this period. Those whom an offer kept count as having "
            "stayed, so the figures are too low for the lists that resemble the real ones."
        )
    used = {
        feature["source"] for card in replay.cards.values() for feature in card.get("features", {}).values()
    }
    if undated := sorted(name for name in used if not settings.sources[name].dated_by):
        yield (
            f"The model used {', '.join(undated)}, which has no dates, so it saw today's values there. "
            "If those change when a customer churns, the figures are too high."
        )


def _had_real_contacts(replay: Replay, first: dt.date, last: dt.date) -> bool:
    project, store = replay.past.real, replay.past.real_store
    horizon = dt.timedelta(project.settings.data.horizon_days or 0)
    nights = [night for night in (store.nights.all() if store else []) if night.live and night.flagged]
    return (
        any(first - horizon < night.score_date < last + horizon for night in nights)
        or project.queries.has("contacts")
        or bool(project.settings.data.treatment)
    )
