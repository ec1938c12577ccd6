"""The CSV of PostgreSQL's COPY. What it writes is typed by the query's own description."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from psycopg.postgres import types
from pyarrow import csv

from churn_models.data.frames import normalise
from churn_models.data.values import as_dates

_ARROW_TYPES = {
    "bool": pa.bool_(),
    **dict.fromkeys(("int2", "int4", "int8"), pa.int64()),
    **dict.fromkeys(("float4", "float8", "numeric"), pa.float64()),
}
_NAMES = {kind.oid: kind.name for kind in types}
_DAYS_IN = {
    "years": 360.0,
    "months": 30.0,
    "days": 1.0,
    "hours": 1 / 24,
    "minutes": 1 / 1440,
    "seconds": 1 / 86400,
}
_ID_TYPES = {"numeric": "decimal", "uuid": "uuid"}


class CopyReader:
    def __init__(self, description: Sequence[Any], id_column: str | None) -> None:
        self.names = [column.name for column in description]
        self.kinds = [_NAMES.get(column.type_code, "") for column in description]
        self.metadata = {}
        fields = []
        for position, (name, kind) in enumerate(zip(self.names, self.kinds, strict=True)):
            exact = id_column is not None and normalise(name) == normalise(id_column) and kind in _ID_TYPES
            if exact:
                self.metadata["id_type"] = _ID_TYPES[kind]
            fields.append((str(position), pa.string() if exact else _ARROW_TYPES.get(kind, pa.string())))
        self.schema = pa.schema(fields)

    def parse(self, lines: bytes) -> pa.Table:
        table = self._read(lines) if lines else self.schema.empty_table()
        columns = [_finish(column, kind) for column, kind in zip(table.columns, self.kinds, strict=True)]
        return pa.Table.from_arrays(columns, names=self.names, metadata=self.metadata)

    def _read(self, lines: bytes) -> pa.Table:
        return csv.read_csv(
            pa.py_buffer(lines),
            csv.ReadOptions(column_names=self.schema.names, use_threads=False, block_size=len(lines) + 1),
            csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=self.schema,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                true_values=["t"],
                false_values=["f"],
            ),
        )


def as_csv(batch: pa.RecordBatch) -> memoryview:
    text = pa.BufferOutputStream()
    csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
    return memoryview(text.getvalue())


def _days(intervals: pa.Array) -> pa.Array:
    """From the ISO 8601 style, such as P1Y2M3DT4H5M6.5S."""
    fields = [rf"(?:(?P<{unit}>-?[\d.]+){unit[0].upper()})?" for unit in _DAYS_IN]
    parts = pc.extract_regex(intervals, f"^P{''.join(fields[:3])}(?:T{''.join(fields[3:])})?$")
    amounts = (pc.replace_substring_regex(pc.struct_field(parts, unit), "^$", "0") for unit in _DAYS_IN)
    return reduce(
        pc.add,
        (
            pc.multiply(amount.cast(pa.float64()), days)
            for amount, days in zip(amounts, _DAYS_IN.values(), strict=True)
        ),
    )


def _finish(column: pa.ChunkedArray, kind: str) -> pa.Array:
    array = column.combine_chunks()
    if kind == "bpchar":
        return pc.utf8_rtrim(array, " ")  # as PostgreSQL itself does when it compares CHAR(n) with text
    if kind == "interval":
        return _days(array)
    if kind not in ("date", "timestamp", "timestamptz"):
        return array
    exact = pa.date32() if kind == "date" else pa.timestamp("us", "UTC" if kind == "timestamptz" else None)
    try:
        return array.cast(exact)
    except pa.ArrowInvalid:  # 'infinity', or a year before Christ
        return as_dates(array).cast(exact)
