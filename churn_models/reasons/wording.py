"""How one column is put into words: as the user says, as its feature says, or as its name suggests."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ..data.columns import Column
from ..data.frames import normalise
from ..data.values import BLANKS, LONG_CODE, truth_of
from ..data.words import COUNTED, PERIODS, capitalised, literal, moment_of, one_line, plural, shortened
from .labels import plain_label
from .norms import Norm
from .templates import Template, users_templates
from .units import CODE, FLAG, PERCENT, RATIO, SHARE, Unit

LONGEST_LEVEL = 60
# "None" is an answer, as in "Offer: None".
NO_ANSWER = (BLANKS - {"none"}) | {
    "?",
    "-",
    "unknown",
    "missing",
    "(missing)",
    "not specified",
    "unspecified",
}
# How clear a sentence is, as a factor on its column's contribution when a group chooses who speaks.
USERS_OWN, TWO_VALUES, THINGS, PLAIN, DECIMAL, RELATIVE, NO_VALUE = 1e6, 1e3, 10.0, 1.0, 0.3, 0.05, 1e-3

_PERIOD, _THINGS = "|".join(PERIODS), "|".join(map(plural, sorted(COUNTED)))
_COUNT = rf"(?:number of |total )?((?:\w+ ){{0,2}}(?:{_THINGS}))( (?:in|last|this|per|since) .*)?"
_DURATION = rf"(?:number of )?({_PERIOD})( (?:since|until|to|on|with|as|inactive|active|overdue)\b.*)"
_NOT_A_COUNT = r"\b(average|mean|max|min|median|share|percent|change|has|is|of|to|since|with)\b"


@dataclass(frozen=True)
class Wording:
    column: Column
    norm: Norm
    unit: Unit
    topic: str
    templates: list[tuple[Template, float]]  # in the order to try them, each with how clear it is
    levels: list[str | None]  # by code; None for one that explains nothing

    @property
    def clearest(self) -> float:
        return max(clarity for _, clarity in self.templates)

    @classmethod
    def of(
        cls, column: Column, norm: Norm, card: Mapping[str, Any], own: Mapping[str, str], currency: str
    ) -> Self:
        """`own` has the user's label, unit and template, if any."""
        feature, levels = card.get("features", {}).get(column.name, {}), _levels(column)
        label = one_line(own.get("label", "")) or plain_label(column.name, card)
        unit = one_line(own.get("unit") or feature.get("unit", ""))
        if feature.get("templates") and "label" not in own:
            templates = [Template.parse(text).capitalised() for text in feature["templates"]]
        else:
            unit, texts = _suggested(column, norm, label, unit, may_reword="label" not in own)
            templates = list(map(Template.parse, texts))

        is_behind = column.kind == "date" and (norm.typical or 0) < 0
        compares = unit not in (FLAG, CODE) and not is_behind and not 0 < len(column.levels) <= 2
        is_plain = norm.is_whole or bool(levels) or bool(feature.get("templates"))
        ranked = (
            [(one, USERS_OWN) for one in users_templates(own["template"], label)] if "template" in own else []
        )
        for template in templates:
            clarity = _clarity(template, unit, is_plain)
            if compares and template.gives_value(unit) and not template.other_columns and unit != RATIO:
                ranked.append((template.with_typical(), clarity))
            ranked.append((template, clarity))
        return cls(column, norm, Unit(unit, currency), feature.get("topic", ""), ranked, levels)


def _clarity(template: Template, unit: str, is_plain: bool) -> float:
    if template.other_columns:
        return TWO_VALUES
    if not template.gives_value(unit):
        return RELATIVE if template.slots else NO_VALUE
    if unit == RATIO:
        return RELATIVE
    if not is_plain or unit.endswith(" lines"):  # nobody counts the lines of their receipts
        return DECIMAL
    return THINGS if Unit(unit).word and unit not in PERIODS else PLAIN


def _suggested(
    column: Column, norm: Norm, label: str, unit: str, *, may_reword: bool
) -> tuple[str, list[str]]:
    """A unit and templates, from the column's type and label."""
    if column.kind == "date":
        moment = literal(moment_of(label) if may_reword else label)
        return "days", [
            f"{{=0}}{moment}: today",
            f"{{>0}}{moment}: {{value}} ago",
            f"{{<0}}{moment}: in {{change}}",
        ]
    is_number = column.kind == "number"
    if is_number and may_reword and (found := _counted(literal(label), norm, unit)):
        return found
    unit = unit or (_unit_of(label.lower(), column, norm) if is_number else "")
    if may_reword and (unit == FLAG or _is_yes_or_no(column)):
        label = capitalised(re.sub(r"^(Is|Has) | flag$", "", label)) if label.isascii() else label
    return unit, [f"{literal(label)}: {{value}}"]


def _counted(label: str, norm: Norm, unit: str) -> tuple[str, list[str]] | None:
    """For a label that names its unit, such as "Support tickets in 90 days" or "Tenure months"."""
    words = label if label[1:2].isupper() else label[:1].lower() + label[1:]
    words = re.sub(
        r"(\w+) count\b", lambda found: plural(found[1]) if found[1] in COUNTED else found[1], words
    )
    if (found := re.fullmatch(_DURATION, words)) and unit in ("", found[1]):
        return found[1], [f"{{value}}{found[2]}"]
    if unit:
        return None
    if (found := re.fullmatch(_COUNT, words)) and norm.is_whole and not re.search(_NOT_A_COUNT, found[1]):
        return found[1], [f"{{=0}}No {found[1]}{found[2] or ''}", f"{{value}}{found[2] or ''}"]
    if (found := re.fullmatch(rf"(.*?[a-z])(?: in)? ({_PERIOD})", label)) and not norm.is_fraction:
        return found[2], [f"{found[1]}: {{value}}"]
    return None


def _unit_of(label: str, column: Column, norm: Norm) -> str:
    if column.binary and not re.search(rf"\b(number of|count|{_THINGS})\b", label):
        return FLAG
    if norm.is_fraction and re.search(
        r"\b(share|ratio|rate|percent|percentage|fraction|utili[sz]ation)\b", label
    ):
        return SHARE
    if norm.typical is not None and re.search(r"\bpercent(age)?\b", label):
        return PERCENT
    return (
        CODE
        if re.search(r"\b(code|zip|postcode|id)$|^year\b|(?<!per )(?<!last )(?<!\d )\byear$", label)
        else ""
    )


def _is_yes_or_no(column: Column) -> bool:
    return bool(column.levels) and all(truth_of(level) is not None for level in column.levels)


def _levels(column: Column) -> list[str | None]:
    if column.kind != "category":
        return []
    is_yes_or_no = _is_yes_or_no(column) and len(column.levels) > 1

    def text(level: str) -> str | None:
        if normalise(level) in NO_ANSWER or re.match(LONG_CODE, level):
            return None
        if is_yes_or_no or normalise(level) in ("yes", "no", "true", "false"):
            return "yes" if truth_of(level) else "no"
        return shortened(one_line(level), LONGEST_LEVEL) or None

    return [*map(text, column.levels), None, None]  # then come rare or unseen, and missing
