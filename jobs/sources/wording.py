"""The words for a source's rows, and the parts of the templates in which features give their sentences.

churn_models/reasons/templates.py says what a template can hold.
"""

import re
from dataclasses import dataclass
from typing import Self

from churn_models.data.words import COUNTED, is_plural, plural, readable, singular

from ..settings.sources import Source

VALUE, NUMBER, CHANGE, IF_ZERO = "{value}", "{number}", "{change}", "{=0}"
_TABLE_WORDS = r"^((fct|fact|dim|stg|raw|src|tbl) )+|( (table|data|v ?\d+))+$"
_BUYING = (
    r"(^|(customer|sales|online|shop|store|web) )orders?\b|\b(purchases?|sales|retail|receipts?|baskets?)\b"
)
_WHOLES = {"baskets", "carts", "invoices", "orders", "receipts"}


@dataclass(frozen=True)
class Nouns:
    many: str  # support tickets
    one: str
    are_purchases: bool
    may_be_lines: bool = False  # of an invoice, so that a count of rows is no count of purchases

    @property
    def counted(self) -> str:
        return f"{self.one} lines" if self.may_be_lines else self.many

    @classmethod
    def of(cls, name: str, source: Source) -> Self:
        """From the source's name. A row is a purchase only if it has an amount, and a name says so."""
        words = re.sub(_TABLE_WORDS, "", words_of(name))
        names = (words, readable(source.amount or ""))
        are_purchases = bool(source.time and source.amount and any(re.search(_BUYING, n) for n in names))
        if words.rpartition(" ")[2] in COUNTED:
            words = plural(words)
        elif not is_plural(words) and words.isascii():
            if are_purchases:
                return cls(
                    "purchases", "purchase", True, may_be_lines="key" in map(source.types.get, source.columns)
                )
            words = "subscriptions" if source.start else f"{words} events" if source.time else words
        # A table of orders has an order_id. One of transactions with a basket_id holds the baskets' lines.
        wholes = {things_of(key) for key in source.columns if source.types.get(key) == "key"} & _WHOLES
        may_be_lines = are_purchases and bool(wholes) and not words.endswith((*wholes, "lines", "items"))
        return cls(words, singular(words), are_purchases, may_be_lines)


def words_of(name: str) -> str:
    """A user's name for a column or table, as words for a template."""
    return readable(name).replace("{", "(").replace("}", ")")


def things_of(key: str) -> str:
    """What a key tells apart: product_id gives "products"."""
    words = words_of(key)
    thing = re.sub(r" (ID|key|no|number)$", "", words)
    return plural(thing) if words.isascii() and not is_plural(thing) else thing


def either(template: str, than: float | str = "typical") -> tuple[str, str]:
    """Two templates from one with a choice such as <fewer/more>: for a value under `than`, and over it."""
    under, over = (re.sub(r"<([\w ]+)/([\w ]+)>", rf"\{side}", template) for side in (1, 2))
    return f"{{<{than}}}{under}", f"{{>{than}}}{over}"
