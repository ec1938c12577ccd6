"""Numbers as they are read out: few digits, with their unit."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, bounded
from ..data.words import singular

AMOUNT, SHARE, RATIO, PERCENT = "amount", "share", "ratio", "%"
FLAG, CODE = "yes or no", "a code"  # 0 and 1; a year or a postcode, which has no thousands
CURRENCY_SIGNS = frozenset("$€£¥₹₩₺₽")
MOST_DECIMALS = 6
_POWERS_OF_TEN = 10.0 ** np.arange(MOST_DECIMALS + 1)


def with_currency(number: str, currency: str) -> str:
    """A sign goes before the number, and a code after it."""
    if currency[-1:] in CURRENCY_SIGNS:
        return f"-{currency}{number[1:]}" if number[0] == "-" else currency + number
    return f"{number} {currency}" if currency else number


@dataclass(frozen=True)
class Unit:
    name: str = ""  # one of the above, a currency sign, or a word that follows the number
    currency: str = ""  # of an AMOUNT

    @property
    def word(self) -> str:
        is_word = self.name not in (SHARE, RATIO, PERCENT, FLAG, CODE) and not self._is_money
        return self.name if is_word else ""

    def word_for(self, number: float) -> str:
        return singular(self.word) if number == 1 else self.word

    def rounded(self, values: Floats) -> Floats:
        """Two values read alike only if they are equal after this. Whole numbers keep every digit."""
        values = bounded(values) * (100 if self.name == SHARE else 1)
        sizes = np.abs(values)
        if self._is_money:
            scales = np.where(sizes < 100, 100.0, 1.0)
        elif self.name in (SHARE, PERCENT):
            scales = np.where(sizes < 10, 10.0, 1.0)
        else:
            with np.errstate(divide="ignore"):
                decimals = np.fmin(np.fmax(1 - np.floor(np.log10(sizes)), 0), MOST_DECIMALS)  # two digits
            scales = _POWERS_OF_TEN[decimals.astype(np.intp)]
            if self.name == "days":
                scales[sizes >= 3] = 1
            elif not self.name:  # it may be a price
                scales[
                    (sizes >= 1) & (sizes < 100) & (np.abs(values * 100 - np.rint(values * 100)) < 1e-6)
                ] = 100
        return np.asarray(np.rint(values * scales) / scales + 0.0)  # never -0

    def written(self, numbers: list[float]) -> list[str]:
        """Numbers that are `rounded`, with any sign but not the word."""
        whole, part = ".0f" if self.name == CODE else ",.0f", ".2f" if self._is_money else "g"
        texts = [format(n, part if n % 1 else whole if -1e15 < n < 1e15 else ".3g") for n in numbers]
        if self.name == FLAG:
            return [{"0": "no", "1": "yes"}.get(text, text) for text in texts]
        if self.name in (SHARE, PERCENT):
            return [f"{text}%" for text in texts]
        sign = self.currency if self.name == AMOUNT else self.name if self._is_money else ""
        return [with_currency(text, sign) for text in texts] if sign else texts

    @property
    def _is_money(self) -> bool:
        return self.name == AMOUNT or self.name in CURRENCY_SIGNS
