"""One source column: what training learned about it, and how its values are read from then on."""

import datetime as dt
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arrays import Mask
from ..errors import DataError
from .frames import distinct, is_dated, is_numeric, normalise, pad_decimal, plain
from .values import (
    BLANKS,
    INFINITIES,
    PHONE_NUMBER,
    DecimalMark,
    Kind,
    ambiguous_numbers,
    classify,
    parse_dates,
    parse_numbers,
    truth_of,
    utc_dates,
)

MAX_LEVELS = 1000
MIN_LEVEL_ROWS = 5  # a rarer level is of no use to a model, and could identify a person

Faults = dict[str, Mask]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()  # most frequent first
    notation: str = ""  # empty for numbers whose decimal mark training did not see
    markers: tuple[str, ...] = ()
    binary: bool = False  # only ever 0 or 1, so "yes" and "false" are numbers too

    @classmethod
    def learn(cls, name: str, array: pa.Array, level_map: Mapping[str, str]) -> "Column":
        array = plain(array)
        if is_dated(array.type):
            return cls(name, "date", notation="ymd")
        if is_numeric(array.type) and not level_map:
            numbers = _floats(array)
            markers = ("inf",) if np.isinf(numbers).any() else ()
            return cls(name, "number", markers=markers, binary=_is_binary(numbers))

        values, indices = distinct(array)
        found = classify(values)
        if found.kind == "category" or level_map:
            return cls(name, "category", levels=_frequent_levels(values, indices, level_map))
        if found.kind == "date" and found.ambiguous:
            raise DataError(
                f"Column {name!r} holds dates that read both day first and month first. "
                "Convert it to a date in the query, or exclude it."
            )
        if found.kind == "date":
            return cls(name, "date", notation=found.notation, markers=found.markers)
        if found.ambiguous:
            raise ambiguous_numbers(name)
        notation = found.notation if len(found.fitting) == 1 else ""
        binary = _is_binary(_floats(parse_numbers(values, found.notation)))
        return cls(name, "number", notation=notation, markers=found.markers, binary=binary)

    def read(self, array: pa.Array, level_map: Mapping[str, str]) -> tuple[pa.Array, Faults]:
        """The values in this column's own type, and by cause the rows whose value could not be read."""
        if self.kind == "category":
            return self._read_levels(array, level_map), {}
        array = plain(array)
        if self.kind == "date":
            return (utc_dates(array), {}) if is_dated(array.type) else self._read_text(array)
        array, faults = (array, {}) if is_numeric(array.type) else self._read_text(array)
        numbers = _floats(array)
        if INFINITIES.isdisjoint(self.markers):
            faults["infinity"] = np.isinf(numbers)
        return pa.array(numbers, mask=~np.isfinite(numbers)), faults

    def encode(self, cleaned: pa.Array, dates: Any = None) -> NDArray[np.float64]:
        """What `read` gave, as floats. Levels become their rank, then come rare-or-unseen and missing."""
        if self.kind == "date":
            return days_before(cleaned, dates)
        if self.kind == "number":
            return _floats(cleaned)
        values, indices = distinct(cleaned)
        known = pc.fill_null(pc.index_in(values, pa.array(self.levels, pa.string())), len(self.levels))
        return _floats(pc.fill_null(known.take(indices), len(self.levels) + 1))

    def _read_text(self, array: pa.Array) -> tuple[pa.Array, Faults]:
        values, indices = distinct(array)
        parsed = parse_dates(values, self.notation) if self.kind == "date" else self._parse_numbers(values)
        unparsed = pc.is_null(parsed)
        words = [normalise(word or "") for word in values.filter(unparsed).to_pylist()]
        meanings = pa.array([self._number_for(word) for word in words], parsed.type)
        parsed = pc.replace_with_mask(parsed, unparsed, meanings)
        is_new = pa.array([word not in BLANKS and word not in self.markers for word in words], pa.bool_())
        unreadable = pc.and_(pc.replace_with_mask(unparsed, unparsed, is_new), pc.is_null(parsed))
        rows = pc.fill_null(unreadable.take(indices), False).to_numpy(zero_copy_only=False)
        return parsed.take(indices), {f"text that is not a {self.kind}": rows}

    def _parse_numbers(self, values: pa.Array) -> pa.Array:
        if self.notation:
            return parse_numbers(values, self.notation)
        decimal = DecimalMark()
        decimal.add(values)
        if decimal.mark is None:
            raise ambiguous_numbers(self.name)
        return pc.if_else(
            pc.match_substring_regex(values, PHONE_NUMBER), None, parse_numbers(values, decimal.mark)
        )

    def _number_for(self, word: str) -> float | None:
        if self.kind != "number" or word in self.markers:
            return None
        if word in INFINITIES:
            return np.inf
        truth = truth_of(word) if self.binary else None
        return None if truth is None else float(truth)

    def _read_levels(self, array: pa.Array, level_map: Mapping[str, str]) -> pa.Array:
        values, indices = distinct(array)
        spelled = [self._spelling(_mapped(value, level_map)) for value in values.to_pylist()]
        merged = pa.array(spelled, pa.string()).dictionary_encode()
        return pa.DictionaryArray.from_arrays(merged.indices.take(indices), merged.dictionary)

    def _spelling(self, value: str) -> str | None:
        key = _level_key(value)
        if not key:
            return None
        return self._level_by_key.get(key) or self._level_by_truth.get(truth_of(key), value)

    @cached_property
    def _level_by_key(self) -> dict[str, str]:
        return {_level_key(level): level for level in self.levels}

    @cached_property
    def _level_by_truth(self) -> dict[bool | None, str]:
        """For a yes/no column, so that it survives becoming a boolean or 0/1."""
        by_truth = {truth_of(level): level for level in self.levels}
        return {} if None in by_truth or len(by_truth) < len(self.levels) else by_truth


def days_before(values: pa.Array, dates: Any = None) -> NDArray[np.float64]:
    """How many days each date lies before `dates`; NaN where it is missing."""
    reference = np.asarray(dt.date.today() if dates is None else dates, dtype="datetime64[D]")
    elapsed = reference - values.cast(pa.date32()).to_numpy(zero_copy_only=False)
    return np.asarray(elapsed / np.timedelta64(1, "D"), dtype=np.float64)


def _floats(array: pa.Array) -> NDArray[np.float64]:
    if pa.types.is_decimal(array.type) or pa.types.is_float32(array.type):
        array = array.cast(pa.string())  # through its digits, so 29.85 is the same float from any type
    return np.asarray(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _is_binary(numbers: NDArray[np.float64]) -> bool:
    return bool(((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all())


def _level_key(value: str) -> str:
    return pad_decimal(normalise(value))  # a number is the same level whether or not its batch was text


def _mapped(value: str | None, level_map: Mapping[str, str]) -> str:
    value = (value or "").strip()
    return level_map.get(normalise(value), value) if level_map else value


def _frequent_levels(values: pa.Array, indices: pa.Array, level_map: Mapping[str, str]) -> tuple[str, ...]:
    counts = np.bincount(indices.drop_null().to_numpy(), minlength=len(values))
    spellings: Counter[str] = Counter()
    for value, count in zip(values.to_pylist(), counts.tolist(), strict=True):
        spellings[_mapped(value, level_map)] += count
    totals: Counter[str] = Counter()
    usual: dict[str, str] = {}
    for spelling, count in sorted(spellings.items(), key=_by_frequency):
        if spelling:
            totals[usual.setdefault(_level_key(spelling), spelling)] += count
    ranked = sorted(totals.items(), key=_by_frequency)[:MAX_LEVELS]
    return tuple(level for level, count in ranked if count >= MIN_LEVEL_ROWS)


def _by_frequency(item: tuple[str, int]) -> tuple[int, str]:
    return -item[1], item[0]
