"""Sentences with gaps. They are split at their placeholders and never evaluated, so they stay text.

The templates that come with a feature can hold:

    {value}        the value with its unit. A unit is said once in a sentence
    {number}       the value alone
    {typical}      that of customers who stay, where it is known and reads differently
    {NAME}         another column's value, where it is known and may be shown
    {>X} {<X} {=X} no text, but a condition on the value. X is a number, `typical` or a column
    {change}       the distance from that X
    {#FACT}        no text, and first. Sentences with the same FACT repeat each other, so only one is given

A user's template can hold `USERS_PLACEHOLDERS`.
"""

import re
from dataclasses import dataclass, replace
from string import Formatter
from typing import Self

from ..data.words import capitalised, literal, one_line
from ..errors import DataError
from .units import AMOUNT

USERS_PLACEHOLDERS = ("value", "unit", "typical", "label")
LONGEST = {"label": 80, "unit": 30, "template": 160}
_OWN = {"value", "number", "unit", "typical", "change"}
_PARTS = r"(?:\{#([^{}]+)\})?(?:\{([<=>])([^{}]+)\})?(.*)"


@dataclass(frozen=True)
class Template:
    texts: tuple[str, ...]  # before, between and after the slots
    slots: tuple[str, ...]
    sign: str = ""  # of the condition
    than: str = ""
    fact: str = ""

    @classmethod
    def parse(cls, template: str) -> Self:
        fact, sign, than, rest = re.findall(_PARTS, template, re.DOTALL)[0]
        texts, slots = [""], []
        for text, slot, _, _ in Formatter().parse(rest):
            texts[-1] += text
            if slot:
                texts.append("")
                slots.append(slot)
        return cls(tuple(texts), tuple(slots), sign, than, fact)

    @property
    def other_columns(self) -> set[str]:
        compared = [] if re.fullmatch(r"[-\d.]*", self.than) else [self.than]
        return {*self.slots, *compared} - _OWN

    def gives_value(self, unit: str) -> bool:
        """A zero amount does not: "No spend in 7 days (typical: 21)" would be taken for 21 days."""
        return (self.sign == "=" and unit != AMOUNT) or "value" in self.slots or "number" in self.slots

    def with_typical(self) -> Self:
        texts = (*self.texts[:-1], f"{self.texts[-1]} (typical: ", ")")
        return replace(self, texts=texts, slots=(*self.slots, "typical"))

    def capitalised(self) -> Self:
        return replace(self, texts=(capitalised(self.texts[0]), *self.texts[1:]))


def users_templates(template: str, label: str) -> list[Template]:
    """As it is written, and then without the round brackets that hold {typical}."""
    filled = {None: "", "value": "{number}", "label": literal(label)}
    parts = Formatter().parse(one_line(template))
    whole = "".join(literal(text) + filled.get(slot, f"{{{slot}}}") for text, slot, _, _ in parts)
    return [Template.parse(text) for text in (whole, re.sub(r" ?\([^()]*\{typical\}[^()]*\)", "", whole))]


def check_wording(key: str, text: str) -> str:
    """Refuses a label, unit or template of the user's that cannot be used."""
    if key not in LONGEST:
        raise DataError(f"{key!r} is not one of {', '.join(LONGEST)}")
    if not 0 < len(one_line(text)) <= LONGEST[key]:
        raise DataError(f"a {key} must have 1 to {LONGEST[key]} characters")
    if key == "template":
        allowed = [f"{{{name}}}" for name in USERS_PLACEHOLDERS]
        for found in re.findall(r"\{\{|\}\}|\{[^{}]*\}|[{}]", text):
            if found not in (*allowed, "{{", "}}"):
                raise DataError(
                    f"a template cannot hold {found}. It can hold {', '.join(allowed)}, and {{{{ or }}}} for a brace"
                )
    return text
