"""From SHAP values to up to three sentences a customer, each about something else."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Floats, Integers, Mask
from ..data.columns import Column
from ..data.frames import normalise
from ..errors import DataError
from .groups import group_columns
from .norms import RISKY, UNCLEAR, Norm, Norms
from .ranking import LEAST_CONTRIBUTION, REASONS, largest, not_hidden
from .sentences import Sentence, sentences_of
from .templates import check_wording
from .wording import Wording

LONGEST_SENTENCE = 200
# As shares of a row's largest reason: the least for a reason, and for a value that is not clearly risky.
LEAST_SHARE, LEAST_SHARE_IF_UNCLEAR = 0.05, 0.25

UsersWording = Mapping[str, Mapping[str, str]]  # by column: a label, a unit, a template


class Explainer:
    """A group of columns that say the same thing is one reason, and its clearest member speaks for it."""

    def __init__(
        self,
        columns: list[Column],
        norms: Norms,
        card: Mapping[str, Any],
        hidden: Iterable[str],
        wording: UsersWording,
        currency: str,
    ) -> None:
        own, learned = _checked(wording), norms.columns or [Norm()] * len(columns)
        self._wordings = wordings = {
            position: Wording.of(
                column, learned[position], card, own.get(normalise(column.name), {}), currency
            )
            for position, column in compress(
                enumerate(columns), not_hidden([c.name for c in columns], hidden)
            )
        }
        self.groups = group_columns({position: one.topic for position, one in wordings.items()}, norms.links)
        by_name = {one.column.name: (position, one) for position, one in wordings.items()}
        self._sentences: list[tuple[int, Sentence]] = []
        self._numbers: dict[int, range] = {}  # of each column's sentences
        for position, one in wordings.items():
            first = len(self._sentences)
            self._sentences += [(position, sentence) for sentence in sentences_of(one, by_name)]
            self._numbers[position] = range(first, len(self._sentences))

    def sentences(self, matrix: Floats, contributions: Floats) -> dict[str, pa.Array]:
        """why_1 to why_3 for encoded rows and their SHAP values; null where there are fewer."""
        chosen = np.full((REASONS, len(matrix)), -1, np.int32)
        if self.groups:
            chosen[:] = self._choose(np.ascontiguousarray(matrix.T), np.ascontiguousarray(contributions.T)).T
        texts = self._write(matrix, chosen.ravel())
        return {f"why_{place + 1}": texts.slice(place * len(matrix), len(matrix)) for place in range(REASONS)}

    def _choose(self, columns: Floats, contributions: Floats) -> Integers:
        """The numbers of each row's sentences. The arguments have a row for each column."""
        known = {position: self._is_known(position, columns[position]) for position in self._wordings}
        totals = np.zeros((len(self.groups), columns.shape[1]))
        for total, group in zip(totals, self.groups, strict=True):
            for position in group:
                total += contributions[position] * known[position]
        top, spoken = totals.max(axis=0), np.full(totals.shape, -1, np.int32)
        least = np.maximum(LEAST_SHARE * top, LEAST_CONTRIBUTION)
        for total, group, numbers in zip(totals, self.groups, spoken, strict=True):
            rows = np.flatnonzero(total > least)
            best, sums = np.zeros(len(rows)), total[rows]
            for position in sorted(group, key=lambda member: -self._wordings[member].clearest):
                wording, own = self._wordings[position], contributions[position][rows]
                # A member of a topic can speak though the trees gave its share to the others.
                weights = np.maximum(own, 0) + 0.1 * sums * (bool(wording.topic) | (own > 0))
                able = np.flatnonzero((wording.clearest * weights > best) & known[position][rows])
                risk = wording.norm.risk_of(columns[position][rows[able]])
                is_large = own[able] >= LEAST_SHARE_IF_UNCLEAR * top[rows[able]]
                able = able[(risk == RISKY) | ((risk == UNCLEAR) & is_large)]
                if len(able):
                    fitting, clarity = self._first_fitting(position, columns.T, rows[able])
                    wins = (merit := clarity * weights[able]) > best[able]
                    best[able[wins]], numbers[rows[able[wins]]] = merit[wins], fitting[wins]
        self._join_repeats(totals, spoken)
        groups, _ = largest(totals.T, spoken.T >= 0)
        return np.where(groups >= 0, np.take_along_axis(spoken.T, groups, axis=1), -1)

    def _join_repeats(self, totals: Floats, spoken: Integers) -> None:
        """In place. Where groups state the same fact, the clearest takes the weight of them all."""
        facts = np.array([*(sentence.template.fact for _, sentence in self._sentences), ""])
        clarity = np.array([*(sentence.clarity for _, sentence in self._sentences), 0])
        for fact in sorted(set(facts) - {""}):
            states = (facts == fact)[spoken]
            rows = np.flatnonzero(states.sum(axis=0) > 1)
            states, numbers = states[:, rows], spoken[:, rows]
            weights = totals[:, rows] * states
            kept = (clarity[numbers] * weights).argmax(axis=0)
            totals[kept, rows] = weights.sum(axis=0)
            states[kept, np.arange(len(rows))] = False
            spoken[:, rows] = np.where(states, -1, numbers)

    def _is_known(self, position: int, values: Floats) -> Mask:
        if levels := self._wordings[position].levels:
            return np.array([level is not None for level in levels])[values.astype(np.intp)]
        return np.isfinite(values)

    def _first_fitting(self, position: int, matrix: Floats, rows: Integers) -> tuple[Integers, Floats]:
        """Each row's sentence for this column, and how clear it is: 0 where none fits."""
        shown = self._wordings[position].unit.rounded(matrix[rows, position])
        numbers, clarity = np.full(len(rows), -1), np.zeros(len(rows))
        for number in reversed(self._numbers[position]):
            sentence = self._sentences[number][1]
            fits = sentence.fits(shown, matrix, rows)
            numbers[fits], clarity[fits] = number, sentence.clarity
        return numbers, clarity

    def _write(self, matrix: Floats, numbers: Integers) -> pa.Array:
        order = np.argsort(numbers.astype(np.min_scalar_type(-len(self._sentences) - 1)), kind="stable")
        ends = np.cumsum(np.bincount(numbers + 1, minlength=len(self._sentences) + 1))
        parts = [pa.nulls(ends[0], pa.string())]
        for (position, sentence), start, end in zip(self._sentences, ends, ends[1:], strict=False):
            if end > start:
                rows = order[start:end] % len(matrix)
                parts.append(_bounded(sentence.written(matrix[rows, position], matrix, rows)))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return pa.concat_arrays(parts).take(places)


def _bounded(texts: pa.Array) -> pa.Array:
    if pc.max(pc.binary_length(texts)).as_py() <= LONGEST_SENTENCE:
        return texts
    cut = pc.binary_join_element_wise(pc.utf8_slice_codeunits(texts, 0, LONGEST_SENTENCE - 1), "…", "")
    return pc.if_else(pc.greater(pc.utf8_length(texts), LONGEST_SENTENCE), cut, texts)


def _checked(wording: UsersWording) -> UsersWording:
    for column, own in wording.items():
        try:
            for key, text in own.items():
                check_wording(key, text)
        except DataError as error:
            raise DataError(f"In the wording of {column!r}, {error}.") from None
    return {normalise(column): own for column, own in wording.items()}
