"""Customer ids. They come back exactly, in the source's own type."""

import hashlib
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from churn_models.frames import as_text, column_at, is_numeric, plain

from ..errors import DataRefused, UsageError
from ..project import Project
from ..warehouse.types import MAX_ID_LENGTH, IdType

ARROW_TYPES = {
    "integer": pa.int64(),
    "decimal": pa.decimal128(38, 0),
    "uuid": pa.string(),
    "text": pa.string(),
}
_NUMERIC = ("integer", "decimal")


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
    return found in (None, recorded) or (found in _NUMERIC and recorded in _NUMERIC)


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


def as_ids(array: pa.Array, id_type: IdType) -> pa.Array:
    if id_type == "integer" and pa.types.is_signed_integer(array.type):
        return array.cast(pa.int64())
    text = as_text(array)
    if id_type in _NUMERIC:
        whole = pc.match_substring_regex(text, r"^-?(0|[1-9]\d{0,37})(\.0*)?$")
        numbers = pc.replace_substring_regex(pc.if_else(whole, text, None), r"\.0*$", "").cast(
            ARROW_TYPES["decimal"]
        )
        if id_type == "integer":
            numbers = pc.if_else(pc.less(pc.abs(numbers), pa.scalar(Decimal(2**63))), numbers, None)
        return numbers.cast(ARROW_TYPES[id_type])
    usable = pc.and_(
        pc.not_equal(pc.utf8_trim_whitespace(text), ""), pc.less_equal(pc.utf8_length(text), MAX_ID_LENGTH)
    )
    return pc.if_else(usable, text, None)


def parse_id(text: str, id_type: IdType) -> object:
    """An id from the command line, as a value to bind."""
    try:
        parsed = as_ids(pa.array([str(uuid.UUID(text)) if id_type == "uuid" else text]), id_type)[0].as_py()
    except ValueError:
        parsed = None
    if parsed is None:
        raise UsageError(f"{text!r} is not a customer id: this project's ids are of type {id_type}.")
    return parsed


class Forgotten:
    """The customers removed by `churn forget`, known only by their digests."""

    def __init__(self, project: Project) -> None:
        tables, warehouse = project.tables, project.warehouse
        salt = warehouse.row(sa.select(tables.forgotten_salt))
        if salt is None:
            raise UsageError(
                "churn_forgotten_salt is empty, so forgotten customers cannot be recognised. Restore it from a backup."
            )
        self._project_name, self._salt = project.settings.name, bytes.fromhex(salt.salt)
        self.digests = {row.id_digest for row in warehouse.rows(sa.select(tables.forgotten))}

    def digest(self, customer_id: object) -> str:
        """In two steps, so that a migration could add the salt to digests whose ids it did not know."""
        unsalted = hashlib.sha256(f"{self._project_name}:{customer_id}".encode()).digest()
        return hashlib.blake2b(unsalted, key=self._salt, digest_size=32).hexdigest()

    def among(self, ids: pa.Array) -> pa.Array:
        if not self.digests:
            return pa.repeat(False, len(ids))
        return pa.array([self.digest(value) in self.digests for value in ids.to_pylist()], pa.bool_())
