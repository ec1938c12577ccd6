"""Fills one template for many rows. Each different value is written once."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Floats, Integers, Mask
from .templates import Template
from .wording import Wording

_COMPARISONS = {"<": np.less, "=": np.equal, ">": np.greater}


@dataclass(frozen=True)
class Sentence:
    template: Template
    clarity: float
    wording: Wording
    others: Mapping[str, tuple[int, Wording]]  # the columns that it names, with their positions

    def fits(self, shown: Floats, matrix: Floats, rows: Integers) -> Mask:
        """`shown` are its own column's values in those `rows`, rounded."""
        template, unit, fits = self.template, self.wording.unit, np.ones(len(rows), bool)
        if template.sign:
            fits &= _COMPARISONS[template.sign](shown, unit.rounded(self._than(matrix, rows)))
        if "typical" in template.slots:
            fits &= shown != unit.rounded(self._typical)
        for position, _ in self.others.values():
            fits &= ~np.isnan(matrix[rows, position])
        return fits

    def written(self, values: Floats, matrix: Floats, rows: Integers) -> pa.Array:
        parts, said = [self.template.texts[0]], self.template.texts[0]
        for slot, following in zip(self.template.slots, self.template.texts[1:], strict=True):
            wording, numbers = self.wording, self._typical if slot == "typical" else values
            if slot in self.others:
                position, wording = self.others[slot]
                numbers = matrix[rows, position]
            elif slot == "change":
                numbers = np.abs(values - self._than(matrix, rows))
            is_said = bool(re.search(rf"\b{re.escape(wording.unit.word)}\b", said, re.IGNORECASE))
            texts = self._texts(slot, wording, numbers, is_said)
            parts += [texts[0] if slot == "typical" else texts, following]
            said += f" {wording.unit.word} {following}"
        if not any(isinstance(part, pa.Array) for part in parts):
            parts.append(pa.repeat("", len(rows)))
        return pc.binary_join_element_wise(*parts, "")

    def _texts(self, slot: str, wording: Wording, numbers: Floats, is_said: bool) -> pa.Array:
        unit = wording.unit
        if wording.levels:
            texts = [unit.word] * len(wording.levels) if slot == "unit" else wording.levels
            return pa.array(texts, pa.string()).take(numbers.astype(np.intp))
        codes, distinct = pd.factorize(unit.rounded(numbers))
        shown = distinct.tolist()
        if slot == "unit":
            return pa.array(map(unit.word_for, shown), pa.string()).take(codes)
        written = unit.written(shown)
        if unit.word and slot != "number" and (slot in self.others or not is_said):
            # "Usually every 24", but "usually every 1 day".
            pairs = zip(written, shown, strict=True)
            written = [text if is_said and n != 1 else f"{text} {unit.word_for(n)}" for text, n in pairs]
        return pa.array(written, pa.string()).take(codes)

    @property
    def _typical(self) -> Floats:
        return np.array([self.wording.norm.typical], float)

    def _than(self, matrix: Floats, rows: Integers) -> Floats:
        than = self.template.than
        if than in self.others:
            return np.asarray(matrix[rows, self.others[than][0]])
        return self._typical if than == "typical" else np.array([float(than)])


def sentences_of(wording: Wording, shown: Mapping[str, tuple[int, Wording]]) -> list[Sentence]:
    """Those of a column's templates that name only `shown` columns, and a typical value only if it has one."""
    typical = wording.norm.typical
    has_typical = typical is not None and (not wording.levels or wording.levels[int(typical)])
    return [
        Sentence(template, clarity, wording, {name: shown[name] for name in template.other_columns})
        for template, clarity in wording.templates
        if template.other_columns <= shown.keys()
        and (has_typical or "typical" not in (*template.slots, template.than))
    ]
