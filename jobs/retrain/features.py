"""Chooses among the features that the sources offer, and records the definitions of those that a model uses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from churn_models.bundle import Bundle
from churn_models.data.frames import normalise
from churn_models.training.screening import screen, screen_overwritten
from churn_models.training.selection import unhelpful_columns

from ..settings import Settings
from ..sources.columns import is_named_like_the_outcome
from ..sources.definitions import FEATURES_FILE, Definitions, Described
from ..sources.timeline import Feature
from .history import History
from .value import value_columns

NAMED_LIKE_THE_OUTCOME = "it is named like the outcome, and the warehouse keeps only today's value"


@dataclass(frozen=True)
class Choice:
    history: History  # with the chosen features only
    offered: Mapping[str, Feature]
    leaks: dict[str, str]  # with the reason
    unhelpful: list[str]


def choose_features(settings: Settings, offered: Mapping[str, Feature], history: History) -> Choice:
    """The user's own columns, and those in data.keep, are not ours to drop."""
    if not offered:
        return Choice(history, offered, {}, [])
    frame, kept = history.features, set(map(normalise, settings.data.keep))
    rows = {"labels": history.labels, "ids": history.ids, "dates": history.dates}
    ours = [name for name in frame.column_names if name in offered and normalise(name) not in kept]

    overwritable = [name for name in ours if offered[name].is_overwritable]
    timeless = [name for name in overwritable if not settings.sources[offered[name].source].dated_by]
    leaks = screen_overwritten(frame.select(overwritable), **rows, by_emptiness=timeless)
    for name in overwritable:
        if is_named_like_the_outcome(name.removeprefix(settings.sources[offered[name].source].prefix)):
            leaks[name] = NAMED_LIKE_THE_OUTCOME
    frame = frame.drop_columns(list(leaks))

    # A column that the leak guard will take out must not make the others look useless.
    screened = screen(frame, **rows, keep=kept)
    unhelpful = [name for name in ours if screened.get(name) == "it is constant"]
    own = {name for source in settings.sources.values() for name in source.features}
    if len(screened) < frame.num_columns:
        unhelpful += unhelpful_columns(
            frame.drop_columns(list(screened)),
            history.labels,
            candidates=set(ours) - own - set(value_columns(settings, offered)),
            ids=history.ids,
            dates=history.dates,
            horizon_days=settings.data.horizon_days or 0,
            seed=settings.model.seed,
        )
    return Choice(replace(history, features=frame.drop_columns(unhelpful)), offered, leaks, unhelpful)


def attach_definitions(settings: Settings, choice: Choice, bundle: Bundle) -> None:
    if not choice.offered:
        return
    features = {
        name: Described.model_validate(feature, from_attributes=True)
        for name in bundle.encoder.names_
        if (feature := choice.offered.get(name))
    }
    used = {feature.source for feature in features.values()}
    definitions = Definitions(
        horizon_days=settings.data.horizon_days or 0,
        sources={name: source for name, source in settings.sources.items() if name in used},
        features=features,
    )
    bundle.attachments[FEATURES_FILE] = definitions.model_dump_json(indent=1, exclude_defaults=True)
    bundle.card["left_out"] |= choice.leaks
    bundle.card["unhelpful"] = choice.unhelpful
    bundle.card["features"] = {name: feature.model_dump() for name, feature in features.items()}
