"""Values as the Arrow types of our columns, however an engine or a user gave them."""

import uuid
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from churn_models.data.frames import as_array, as_text
from churn_models.data.values import as_dates

from ..errors import UsageError
from ..warehouse.types import MAX_ID_LENGTH, IdType
from .writers import Select

NUMERIC_IDS = {"integer": pa.int64(), "decimal": pa.decimal128(38, 0)}


def typed(columns: Sequence[Any], select: Select, id_type: IdType) -> pa.Table:
    def convert(values: pa.Array, column: sa.ColumnElement[Any]) -> pa.Array:
        if column.name == "customer_id":
            return as_ids(values, id_type)
        if isinstance(column.type, sa.Date):
            return as_dates(values)
        return values.cast(
            {sa.Boolean: pa.bool_(), sa.Double: pa.float64()}.get(type(column.type), pa.string())
        )

    pairs = zip(columns, select.selected_columns, strict=True)
    return pa.table({column.name: convert(as_array(values), column) for values, column in pairs})


def as_ids(array: pa.Array, id_type: IdType) -> pa.Array:
    """Ids in the project's type, exactly, and null where there is no usable id."""
    if id_type == "integer" and pa.types.is_signed_integer(array.type):
        return array.cast(pa.int64())
    text = as_text(array)
    if id_type in NUMERIC_IDS:
        whole = pc.if_else(pc.match_substring_regex(text, r"^-?(0|[1-9]\d{0,37})(\.0*)?$"), text, None)
        numbers = pc.replace_substring_regex(whole, r"\.0*$", "").cast(NUMERIC_IDS["decimal"])
        if id_type == "integer":
            numbers = pc.if_else(pc.less(pc.abs(numbers), pa.scalar(Decimal(2**63))), numbers, None)
        return numbers.cast(NUMERIC_IDS[id_type])
    is_filled = pc.not_equal(pc.utf8_trim_whitespace(text), "")
    return pc.if_else(pc.and_(is_filled, pc.less_equal(pc.utf8_length(text), MAX_ID_LENGTH)), text, None)


def parse_id(text: str, id_type: IdType) -> object:
    """An id from the command line, as a value to bind."""
    try:
        parsed = as_ids(pa.array([str(uuid.UUID(text)) if id_type == "uuid" else text]), id_type)[0].as_py()
    except ValueError:
        parsed = None
    if parsed is None:
        raise UsageError(f"{text!r} is not a customer id: this project's ids are of type {id_type}.")
    return parsed
