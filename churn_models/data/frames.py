"""Getting columns out of pandas and Arrow frames, however their source typed or named them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError

Frame: TypeAlias = pd.DataFrame | pa.Table

# 12.125 could also be twelve thousand and more, and 12.1250 cannot. So a number that becomes text gets a zero.
_LIKE_THOUSANDS = r"^([+-]?[1-9]\d{0,2}\.\d{3})$"


def normalise(text: str) -> str:
    """The form under which two spellings that differ in case, padding or accents' encoding are equal."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def column_names(frame: Frame) -> list[str]:
    names = frame.columns if isinstance(frame, pd.DataFrame) else frame.column_names
    return [str(name) for name in names]


def locate(names: Sequence[str], wanted: Iterable[str]) -> dict[str, int]:
    """The position of each wanted name that is there. The exact spelling is preferred to another case."""
    by_key: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        by_key.setdefault(normalise(name), []).append(position)
    found = {}
    for name in wanted:
        alike = by_key.get(normalise(name), [])
        matches = [position for position in alike if names[position] == name] or alike
        if len(matches) > 1:
            raise DataError(f"Column {name!r} appears {len(matches)} times. Select it once.")
        if matches:
            found[name] = matches[0]
    return found


def column_at(frame: Frame, position: int) -> pa.Array:
    return as_array(frame.iloc[:, position] if isinstance(frame, pd.DataFrame) else frame.column(position))


def as_array(values: Any) -> pa.Array:
    """Any column as one Arrow array. A column of mixed or exotic types becomes text."""
    if isinstance(values, pa.ChunkedArray):
        return values.combine_chunks()
    if isinstance(values, pa.Array):
        return values
    try:
        array = pa.array(values, from_pandas=True)
        if not (pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType)):
            return array
    except OverflowError:
        if all(value is None or isinstance(value, int) for value in values):
            return as_array([None if value is None else Decimal(value) for value in values])
    except (pa.ArrowException, TypeError):
        pass
    return pa.array([_value_as_text(value) for value in values], pa.string())


def _value_as_text(value: Any) -> str | None:
    if pd.isna(value) is True:
        return None
    return pad_decimal(str(value)) if isinstance(value, float | np.floating | Decimal) else str(value)


def pad_decimal(number: str) -> str:
    """A number that has a decimal point, written so that the point cannot be taken for a thousands mark."""
    return number + "0" if re.match(_LIKE_THOUSANDS, number) else number


def pad_decimals(numbers: pa.Array) -> pa.Array:
    """`pad_decimal` for a column."""
    return pc.replace_substring_regex(numbers, _LIKE_THOUSANDS, r"\10")


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_numeric(kind: pa.DataType) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(check(kind) for check in checks)


def is_dated(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def plain(array: pa.Array) -> pa.Array:
    """Without dictionary encoding, and with a length of time as a number of days."""
    if pa.types.is_duration(array.type):
        return pa.array(array.to_pandas() / pd.Timedelta(days=1))
    if pa.types.is_interval(array.type):
        spans = array.to_pylist()
        days = [span and 30 * span.months + span.days + span.nanoseconds / 86_400e9 for span in spans]
        return pa.array(days, pa.float64())
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def as_text(array: pa.Array) -> pa.Array:
    """Values as text, with 7, 7.0 and NUMERIC 7.00 all written "7"."""
    array = plain(array)
    if pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
        return pa.array([_bytes_as_text(value) for value in array.to_pylist()], pa.string())
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return as_array(array.to_pylist()).cast(pa.string())
    text = array.cast(pa.string())
    if pa.types.is_decimal(array.type) and array.type.scale > 0:
        return pc.replace_substring_regex(text, r"^(0)E-\d+$|(\.\d*[1-9])0+$|\.0+$", r"\1\2")
    if pa.types.is_floating(array.type):
        # Arrow writes large whole floats with an exponent.
        numbers = array.to_numpy(zero_copy_only=False)
        whole = (np.floor(numbers) == numbers) & (np.abs(numbers) < 2**53)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(whole, integers, pc.if_else(np.isnan(numbers), None, text))
    return text


def _bytes_as_text(value: bytes | None) -> str | None:
    if value is None:
        return None
    return str(value[0]) if len(value) == 1 else value.hex()  # MySQL's BIT(1) is a boolean in one byte


def distinct(array: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The different values, as text, and each row's index into them: text is then parsed once a value."""
    if not pa.types.is_dictionary(array.type):
        array = (array if is_text(array.type) else as_text(array)).dictionary_encode()
    return as_text(array.dictionary), array.indices


def stack(tables: Sequence[pa.Table]) -> pa.Table:
    """Batches of one query as one table. Drivers type each batch by its values, so types can differ."""
    columns = []
    for position in range(tables[0].num_columns):
        parts = [column_at(table, position) for table in tables]
        try:
            pieces = [pa.table({"values": part}) for part in parts]
            columns.append(pa.concat_tables(pieces, promote_options="permissive").column(0))
        except pa.ArrowException:
            texts = [
                pad_decimals(as_text(part)) if is_numeric(part.type) else as_text(part) for part in parts
            ]
            columns.append(pa.chunked_array(texts))
    return pa.Table.from_arrays(columns, names=tables[0].column_names)
