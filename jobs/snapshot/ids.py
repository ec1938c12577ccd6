"""Customer ids. They come back exactly, in the source's own type."""

import pyarrow as pa

from churn_models.data.frames import column_at, is_numeric, plain

from ..errors import DataRefused
from ..store.arrow import NUMERIC_IDS, as_ids
from ..store.customers import Forgotten
from ..warehouse.types import IdType


def id_type_of(batch: pa.Table, position: int) -> IdType | None:
    """None if the batch has no value to tell by."""
    declared = (batch.schema.metadata or {}).get(b"id_type")
    kind = plain(column_at(batch, position)).type
    if declared:
        return "uuid" if declared == b"uuid" else "decimal"
    if pa.types.is_null(kind):
        return None
    if pa.types.is_decimal(kind) or pa.types.is_uint64(kind):
        return "decimal"
    return "integer" if is_numeric(kind) else "text"


def same_type(found: IdType | None, recorded: IdType) -> bool:
    return found in (None, recorded) or (found in NUMERIC_IDS and recorded in NUMERIC_IDS)


def read_ids(batch: pa.Table, position: int, recorded: IdType) -> pa.Array:
    """A query's id column in the recorded type, null where it holds no usable id."""
    found = id_type_of(batch, position)
    ids = as_ids(column_at(batch, position), recorded)
    # SQLite lets a few blanks or words into an integer column, and they make its whole batch text.
    has_a_few_words = found == "text" and 0 < ids.null_count - batch.column(position).null_count <= max(
        len(ids) / 10, 1
    )
    if not (same_type(found, recorded) or has_a_few_words):
        raise DataRefused(
            f"The id column {batch.column_names[position]!r} is now {found}, but our tables hold {recorded} ids. "
            "Cast it back in the query, or start new tables in another warehouse.schema."
        )
    return ids


def is_forgotten(ids: pa.Array, forgotten: Forgotten) -> pa.Array:
    if not forgotten.digests:
        return pa.repeat(False, len(ids))
    return pa.array([forgotten.digest(value) in forgotten.digests for value in ids.to_pylist()], pa.bool_())
