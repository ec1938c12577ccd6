"""A short plain name for each column."""

from collections.abc import Mapping
from typing import Any

from ..data.words import capitalised, one_line, readable, shortened
from .templates import LONGEST


def plain_label(column: str, card: Mapping[str, Any]) -> str:
    """What a generated feature calls itself, or else the column's name, made readable."""
    feature = card.get("features", {}).get(column, {})
    label = feature.get("label") or feature.get("description") or readable(column)
    return shortened(one_line(capitalised(label) if label.isascii() else label), LONGEST["label"])


def plain_labels(card: Mapping[str, Any]) -> dict[str, str]:
    """For `card["labels"]`."""
    return {column: plain_label(column, card) for column in card["columns"]}
