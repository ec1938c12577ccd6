"""The feature definitions that a model keeps, so that it scores alike whatever churn.toml says later."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel

from ..settings import Settings
from ..settings.sources import Source

FEATURES_FILE = "features.json"


class Described(BaseModel):
    """A feature in words. The last three fields make its sentences, and older models lack them."""

    source: str
    description: str
    unit: str  # amount, share, ratio, or what is counted, such as days; empty where it is the column's own
    label: str = ""  # for charts
    topic: str = ""  # features with the same one are one reason
    templates: tuple[str, ...] = ()  # the first that can be filled is used


class Definitions(BaseModel):
    horizon_days: int
    sources: dict[str, Source]
    features: dict[str, Described]

    @classmethod
    def of(cls, attachments: Mapping[str, str]) -> Self | None:
        """None for a model whose columns all came from the user's own SQL."""
        return cls.model_validate_json(attachments[FEATURES_FILE]) if FEATURES_FILE in attachments else None

    def changed_sources(self, settings: Settings) -> dict[str, Source]:
        """Those that churn.toml no longer declares in the same way."""

        def is_same(name: str, source: Source) -> bool:
            now = settings.sources.get(name)
            return now is not None and now.model_copy(update={"max_lag_days": source.max_lag_days}) == source

        same_horizon = self.horizon_days == settings.data.horizon_days
        return {name: one for name, one in self.sources.items() if not (same_horizon and is_same(name, one))}

    def aliases(self, settings: Settings) -> dict[str, str]:
        """Training gives the features of changed sources under other names, to compare with this model."""
        changed = self.changed_sources(settings)
        names = [name for name, feature in self.features.items() if feature.source in changed]
        return {name: f"champions_feature_{number}" for number, name in enumerate(names, 1)}
