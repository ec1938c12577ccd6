"""Types the JSON values of Trino's results."""

import base64
import datetime as dt
import re
from collections.abc import Callable, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from churn_models.data.frames import normalise
from churn_models.data.values import as_dates

_DAYS_IN = {"INTERVAL YEAR TO MONTH": (360, 30), "INTERVAL DAY TO SECOND": (1, 1 / 24, 1 / 1440, 1 / 86400)}


def as_table(rows: list[list[Any]], columns: Sequence[Any], id_column: str | None) -> pa.Table:
    """`columns` is the cursor's description."""
    arrays, metadata = [], {}
    for column, values in zip(columns, zip(*rows, strict=True) if rows else [()] * len(columns), strict=True):
        kind = re.sub(r"\(.*\)", "", column.type_code).upper()
        if kind in ("DECIMAL", "UUID") and id_column and normalise(column.name) == normalise(id_column):
            metadata["id_type"], kind = kind.lower(), "VARCHAR"
        arrays.append(_as_array(values, kind))
    return pa.Table.from_arrays(arrays, names=[column.name for column in columns], metadata=metadata)


def _as_array(values: Sequence[Any], kind: str) -> pa.Array:
    def each(convert: Callable[[Any], Any], result: pa.DataType) -> pa.Array:
        return pa.array([None if value is None else convert(value) for value in values], result)

    match kind:
        case "VARCHAR" | "UUID":
            return pa.array(values, pa.string())
        case "CHAR":
            return pc.utf8_rtrim(pa.array(values, pa.string()), " ")
        case "BOOLEAN":
            return pa.array(values, pa.bool_())
        case "TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT":
            return pa.array(values, pa.int64())
        case "REAL" | "DOUBLE" | "DECIMAL":  # decimals, NaN and infinity come as text
            return each(float, pa.float64())
        case "DATE":
            return _as_time(values, pa.date32())
        case "TIMESTAMP":
            return _as_time(values, pa.timestamp("us"))
        case "TIMESTAMP WITH TIME ZONE":
            return each(_moment, pa.timestamp("us", "UTC"))
        case "VARBINARY":
            return each(base64.b64decode, pa.binary())
        case _ if kind in _DAYS_IN:
            return each(lambda text: _days(text, _DAYS_IN[kind]), pa.float64())
    return each(str, pa.string())


def _as_time(values: Sequence[str | None], exact: pa.DataType) -> pa.Array:
    text = pc.utf8_slice_codeunits(pa.array(values, pa.string()), 0, len("2026-03-31 23:59:59.999999"))
    try:
        return text.cast(exact)
    except pa.ArrowInvalid:  # a year before Christ, or after 9999
        return as_dates(text).cast(exact)


def _moment(text: str) -> dt.datetime | None:
    """From 2026-03-31 23:59:59.999 Europe/Paris, or with an offset in place of the zone."""
    local, _, zone = text.rpartition(" ")
    try:
        if zone[0] in "+-":
            return dt.datetime.fromisoformat(local + zone)
        return dt.datetime.fromisoformat(local).replace(tzinfo=ZoneInfo(zone))
    except ValueError:
        return None


def _days(text: str, days_in: Sequence[float]) -> float:
    """From 1-2 in years and months, or -3 04:05:06.000 in days and time."""
    amounts = map(float, re.findall(r"[\d.]+", text))
    days = sum(amount * length for amount, length in zip(amounts, days_in, strict=True))
    return -days if text.startswith("-") else days
