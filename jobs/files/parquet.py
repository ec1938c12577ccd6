"""Parquet, whose own types are kept wherever every warehouse can hold them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from churn_models.frames import as_text, plain

from ..errors import DataRefused
from ..warehouse.engines.generic import batch_rows
from .source import Source


def read_parquet(path: Path) -> Source:
    with _refusing_damage(path):
        file = pq.ParquetFile(path)
    schema = file.schema_arrow
    wide = [position for position, kind in enumerate(schema.types) if _is_wide(kind)]
    return Source(schema.names, _batches(path, file), untyped=wide, writes_points=True)


def _batches(path: Path, file: pq.ParquetFile) -> Iterator[list[pa.Array]]:
    with _refusing_damage(path), file:
        for batch in file.iter_batches(batch_rows(len(file.schema_arrow))):
            yield [_storable(plain(column)) for column in batch.columns]


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise DataRefused(f"{path.name} cannot be read as Parquet ({error}). Export it again.") from None


def _is_wide(kind: pa.DataType) -> bool:
    """Numbers that may not fit in 64 bits. Their digits decide how they are stored."""
    return bool(pa.types.is_decimal(kind) or pa.types.is_uint64(kind))


def _storable(array: pa.Array) -> pa.Array:
    kind = array.type
    if _is_wide(kind):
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
