"""What holds for any query of the user's: the limits, and the columns that settings name."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from churn_models.data.frames import is_text, locate

from ..errors import DataRefused, UsageError
from ..limits import MAX_COLUMNS, MAX_TEXT_LENGTH


def require_columns(batch: pa.Table, query_name: str, settings: dict[str, str]) -> dict[str, int]:
    """The positions of columns, given as {column: the setting that names it}."""
    positions = locate(batch.column_names, settings)
    for name, setting in settings.items():
        if name not in positions:
            raise UsageError(f"{query_name} returns no column {name!r}. Correct {setting}, or the query.")
    return positions


def enforce_limits(batch: pa.Table, used: Iterable[int]) -> None:
    if batch.num_columns > MAX_COLUMNS:
        raise DataRefused(
            f"The query returns {batch.num_columns:,} columns. The limit is {MAX_COLUMNS:,}: select fewer."
        )
    for position in used:
        column = batch.column(position)
        # Bytes are known without a scan, and no text has more characters than bytes.
        may_be_long = (
            is_text(column.type) and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_TEXT_LENGTH
        )
        if may_be_long and pc.max(pc.utf8_length(column)).as_py() > MAX_TEXT_LENGTH:
            raise DataRefused(
                f"Column {batch.column_names[position]!r} holds text past the limit of {MAX_TEXT_LENGTH:,} "
                "characters. Shorten it in the query, or name it in data.exclude and retrain."
            )


def words_of(column: str) -> list[str]:
    """As in customer_id, "Customer ID" or CustomerID."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", column)]


def is_named_like_the_outcome(column: str) -> bool:
    return any(re.match("churn|cancel|attrit|terminat", word) for word in words_of(column))
