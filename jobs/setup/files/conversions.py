"""How one text column is stored: in the narrowest type that loses nothing."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn_models.data.frames import pad_decimals
from churn_models.data.values import TIME, Kind, any_match, parse_dates, plain_numbers

_WHOLE = r"^\+?(-?\d+)(\.0*)?$"
_CLOCK = r"\d:\d"
_TIMESTAMP = pa.timestamp("us")


@dataclass(frozen=True)
class Conversion:
    """Stored as text, numbers and dates are still rewritten plainly, beside the words among them."""

    kind: Kind
    notation: str
    type: pa.DataType

    def __call__(self, column: pa.Array) -> pa.Array:
        encoded = column.dictionary_encode()
        return self._convert(encoded.dictionary).take(encoded.indices)

    def _convert(self, text: pa.Array) -> pa.Array:
        if self.kind == "number":
            values = plain_numbers(text, self.notation)
            if pa.types.is_integer(self.type):
                values = _digits(values)
            elif pa.types.is_string(self.type):
                values = pad_decimals(values)
        else:
            values = (
                _timestamps(text, self.notation)
                if any_match(text, _CLOCK)
                else parse_dates(text, self.notation)
            )
        values = values.cast(self.type)
        return pc.coalesce(values, text) if pa.types.is_string(self.type) else values


def exact_type(values: pa.Array, kind: Kind, notation: str) -> pa.DataType | None:
    """The type that holds each of these numbers or dates as it is written, or None if there is none."""
    if kind == "date":
        if not any_match(values, _CLOCK):
            return pa.date32()
        lost = _timestamps(values, notation).null_count > parse_dates(values, notation).null_count
        return None if lost else _TIMESTAMP

    numbers = plain_numbers(values, notation)
    if pc.all(pc.match_substring_regex(numbers, _WHOLE)).as_py():
        try:
            _digits(numbers).cast(pa.int64())
        except pa.ArrowInvalid:
            return None
        return pa.int64()
    is_too_long = any_match(numbers, r"^[+-]?\d{16}") or pc.any(pc.is_inf(numbers.cast(pa.float64()))).as_py()
    return None if is_too_long else pa.float64()


def _digits(numbers: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(numbers, _WHOLE, r"\1") if any_match(numbers, r"[.+]") else numbers


def _timestamps(text: pa.Array, order: str) -> pa.Array:
    """Timestamps, in UTC where the text names a zone."""
    for zone in (None, "UTC"):
        try:
            return text.cast(pa.timestamp("us", zone)).cast(_TIMESTAMP)
        except pa.ArrowInvalid:
            continue  # not ISO 8601 throughout, so the day and the time are read apart
    parts = pc.extract_regex(text, rf"^(?P<day>.*?)(?P<time>{TIME.replace('(', '(?:')})")
    days = parse_dates(pc.struct_field(parts, "day"), order).cast(pa.string())
    written = pc.binary_join_element_wise(days, pc.struct_field(parts, "time"), "")
    timestamps = pd.to_datetime(written.to_pandas(), format="mixed", utc=True, errors="coerce")
    return pa.array(timestamps).cast(_TIMESTAMP, safe=False)
