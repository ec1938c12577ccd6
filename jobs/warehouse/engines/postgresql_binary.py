"""Rows in the binary format of PostgreSQL's COPY, which it loads in two thirds of the time of CSV."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import postgres

_HEADER, _TRAILER, _NULL = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff", b"\xff\xff\xff\xff"
_DAYS_TO_2000 = 10_957  # from 1970
_ARROW_TYPES = {
    "bool": pa.bool_(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float8": pa.float64(),
    "date": pa.date32(),
    "text": pa.string(),
    "varchar": pa.string(),
}
_BY_OID = {postgres.types[name].oid: kind for name, kind in _ARROW_TYPES.items()}


def binary_types(description: Sequence[Any]) -> list[pa.DataType] | None:
    """The server converts no binary value, so each must have its column's type. None if one is not known here."""
    types = [_BY_OID.get(column.type_code) for column in description]
    return types if all(types) else None


def as_binary(
    batches: Iterable[pa.RecordBatch], types: Sequence[pa.DataType]
) -> Iterator[bytes | memoryview]:
    yield _HEADER
    for batch in batches:
        columns = (column.cast(kind) for column, kind in zip(batch.columns, types, strict=True))
        parts = (part for column in columns for part in _field(column))
        rows = pc.binary_join_element_wise(struct.pack(">h", len(types)), *parts, b"")
        yield memoryview(rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()])
    yield _TRAILER


def _field(column: pa.Array) -> list[pa.Array | bytes]:
    """Each value's length, and then its bytes."""
    if column.null_count == len(column):
        return [_NULL]
    if column.type == pa.string():
        lengths = pc.binary_length(column).fill_null(-1).to_numpy()
        return [_as_bytes(lengths.astype(">i4")), column.cast(pa.binary()).fill_null(b"")]
    if column.type == pa.date32():
        column = pc.subtract(column.cast(pa.int32()), pa.scalar(_DAYS_TO_2000, pa.int32()))
    values = column.fill_null(pa.scalar(0).cast(column.type)).to_numpy(zero_copy_only=False)
    fields = np.empty(len(values), [("length", ">i4"), ("value", values.dtype.newbyteorder(">"))])
    fields["length"], fields["value"] = values.itemsize, values
    return [
        pc.if_else(column.is_null(), _NULL, _as_bytes(fields)) if column.null_count else _as_bytes(fields)
    ]


def _as_bytes(values: Any) -> pa.Array:
    ends = np.arange(len(values) + 1, dtype=np.int32) * values.itemsize
    return pa.Array.from_buffers(pa.binary(), len(values), [None, pa.py_buffer(ends), pa.py_buffer(values)])
