"""Batches as one Parquet file with a table's own types, for an engine that loads files and converts nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

_ARROW_TYPES = {
    sa.Boolean: pa.bool_(),
    sa.BigInteger: pa.int64(),
    sa.Integer: pa.int32(),
    sa.Float: pa.float64(),
    sa.Numeric: pa.decimal128(38, 0),
    sa.Date: pa.date32(),
}


@contextmanager
def parquet_file(table: sa.Table, batches: Iterable[pa.RecordBatch]) -> Iterator[IO[bytes]]:
    """With every column, in the table's order. The file has no name, so even a kill leaves no rows on disk."""
    schema = pa.schema((column.name, _arrow_type(column.type)) for column in table.c)
    with TemporaryFile() as file:
        with pq.ParquetWriter(file, schema) as writer:
            for batch in batches:
                given, empty = dict(zip(batch.schema.names, batch.columns, strict=True)), pa.nulls(len(batch))
                writer.write_batch(pa.record_batch([given.get(name, empty) for name in schema.names], schema))
        file.seek(0)
        yield file


def _arrow_type(kind: Any) -> pa.DataType:
    kind = getattr(kind, "impl_instance", kind)
    if isinstance(kind, sa.DateTime):
        return pa.timestamp("us", "UTC" if kind.timezone else None)
    return next((arrow for sql, arrow in _ARROW_TYPES.items() if isinstance(kind, sql)), pa.string())
