"""Arrow batches as multi-row INSERT statements, spelled a column at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def value_lists(batch: pa.RecordBatch, *, most_bytes: int, backslash_escapes: bool) -> Iterator[str]:
    """What follows VALUES, such as (1,'a'),(2,NULL), in parts of about `most_bytes`."""
    literals = [_literals(column, backslash_escapes).fill_null("NULL") for column in batch.columns]
    rows = pc.binary_join_element_wise(*literals, ",")
    part_of_row = np.cumsum(pc.binary_length(rows).to_numpy() + 3) // most_bytes
    starts = [0, *np.flatnonzero(np.diff(part_of_row)) + 1, len(rows)]
    for part in pc.binary_join(pa.ListArray.from_arrays(starts, rows), "),("):
        yield f"({part.as_py()})"


def _literals(column: pa.Array, backslash_escapes: bool) -> pa.Array:
    kind = column.type
    if pa.types.is_floating(kind):  # SQL has no literal for NaN or infinity
        return pc.if_else(pc.is_finite(column), column.cast(pa.float64()), None).cast(pa.string())
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind):
        return column.cast(pa.string())
    if pa.types.is_timestamp(kind):  # one with a zone becomes UTC
        column = column.cast(pa.timestamp("us"), safe=False)
    text = pc.replace_substring(column.cast(pa.string()), "'", "''")
    if backslash_escapes:
        text = pc.replace_substring(text, "\\", "\\\\")
    return pc.binary_join_element_wise("'", text, "'", "")
