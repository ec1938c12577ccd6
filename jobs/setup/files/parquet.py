"""Parquet, whose own types are kept wherever every warehouse can hold them."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from churn_models.data.frames import as_text, plain

from ...errors import DataRefused
from ...warehouse.engines.generic import batch_rows
from .source import RawFile, refuse_long_text, refuse_many_columns
from .unpacking import unpack

_BATCH_ROWS = 10_000  # so that a column of the longest values allowed fits in memory


def read_parquet(path: Path) -> RawFile:
    parts = unpack(_schema_then_batches, path)
    schema = next(parts)
    large = {position for position, kind in enumerate(schema.types) if _may_exceed_64_bits(kind)}
    return RawFile(schema.names, parts, untyped=large, stored_as_numbers=large)


def _schema_then_batches(path: Path) -> Iterator[pa.Schema | list[pa.Array]]:
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            schema = file.schema_arrow
            refuse_many_columns(len(schema))
            # A long value that every row repeats is found here, where its column can still be named.
            for first_row in itertools.islice(file.iter_batches(1, use_threads=False), 1):
                refuse_long_text(schema.names, list(map(_storable, first_row.columns)))
            yield schema
            for batch in file.iter_batches(min(_BATCH_ROWS, batch_rows(len(schema))), use_threads=False):
                yield list(map(_storable, batch.columns))
    except (PermissionError, MemoryError):
        raise
    except (pa.ArrowException, OSError) as error:
        raise DataRefused(f"{path.name} cannot be read as Parquet ({error}). Export it again.") from None


def _may_exceed_64_bits(kind: pa.DataType) -> bool:
    """Such numbers are read as text, and their digits decide how they are stored."""
    return bool(pa.types.is_decimal(kind) or pa.types.is_uint64(kind))


def _storable(array: pa.Array) -> pa.Array:
    array = plain(array)
    kind = array.type
    if _may_exceed_64_bits(kind):
        return as_text(array)
    if pa.types.is_integer(kind):
        return array.cast(pa.int64())
    if pa.types.is_floating(kind):
        # Through its digits, so that a 32-bit 29.85 stays 29.85.
        numbers = (array if pa.types.is_float64(kind) else array.cast(pa.string())).cast(pa.float64())
        return pc.if_else(pc.is_nan(numbers), None, numbers)
    if pa.types.is_timestamp(kind):
        return array.cast(pa.timestamp("us"), safe=False)  # in UTC, if it had a zone
    if pa.types.is_date(kind):
        return array.cast(pa.date32())
    return array if pa.types.is_boolean(kind) else as_text(array)
