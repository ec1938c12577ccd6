"""A [reasons.COLUMN] table of churn.toml: how to put that column into words."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationInfo, field_validator

from churn_models.data.words import one_line
from churn_models.reasons.labels import plain_label
from churn_models.reasons.templates import check_wording

from .section import Section


class Wording(Section):
    label: str | None = None
    unit: str | None = None
    template: str | None = None

    @field_validator("label", "unit", "template")
    @classmethod
    def _can_be_used(cls, text: str | None, field: ValidationInfo) -> str | None:
        return None if text is None else check_wording(field.field_name or "", text)


def label_of(column: str, card: Mapping[str, Any], reasons: Mapping[str, Wording]) -> str:
    """A column's short plain name. `reasons` is `settings.reasons`; the card may be any model's."""
    own = (one.label for name, one in reasons.items() if name.casefold() == column.casefold())
    return one_line(next(filter(None, own), "")) or plain_label(column, card)
