"""Ids for a file that has none.

Row numbers alone would give one customer's scores, cooldown and opt-out to whoever has that row in the next file.
So each id starts with a digest of all the rows, and no other file can have it.
"""

import hashlib
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from churn_models.data.frames import normalise

from ...errors import UsageError
from .names import MAX_NAME_BYTES, distinct_names
from .reading import TypedFile
from .source import refuse_many_columns

DIGEST_LENGTH = 12


def with_made_ids(
    file: TypedFile, column: str, batches: Iterator[pa.RecordBatch]
) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The file's schema and `batches`, with the new column first."""
    if normalise(column) in map(normalise, file.schema.names):
        raise UsageError(f"--make-id: the file has a column {column!r} already. Choose another name.")
    if distinct_names({0: column}, []) != {0: column}:
        raise UsageError(f"--make-id needs a plain name of 1 to {MAX_NAME_BYTES} bytes, such as row_id.")
    refuse_many_columns(len(file.schema) + 1)
    prefix, schema = _digest(file), file.schema.insert(0, pa.field(column, pa.string()))
    file.notes.append(
        f"{column!r} numbers the rows, from file-{prefix}-1. These ids hold for these rows only: in a file that "
        "differs at all, everyone is a new customer. To follow customers over time, export their real ids."
    )

    def numbered() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in batches:
            ids = pa.array([f"file-{prefix}-{done + n + 1}" for n in range(batch.num_rows)], pa.string())
            done += batch.num_rows
            yield pa.record_batch([ids, *batch.columns], schema=schema)

    return schema, numbered()


def _digest(file: TypedFile) -> str:
    """Of the values, so that the same rows get the same ids however the file was saved."""
    digest = hashlib.sha256()
    for batch in file.batches():
        values = batch.to_pandas(types_mapper=pd.ArrowDtype).astype("string[pyarrow]")
        digest.update(pd.util.hash_pandas_object(values, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:DIGEST_LENGTH]
