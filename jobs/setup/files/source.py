"""What every kind of file is read into, the options for reading it, and its limits."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataRefused
from ...limits import MAX_COLUMNS, MAX_TEXT_LENGTH

Notes = list[str]  # for the summary: anything that was skipped, renamed or decided for the user
NumberedRow = tuple[int, list[str]]  # the line on which a row starts, and its cells


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None  # 0: the file has no header
    data_row: int | None = None
    footer_rows: int | None = None
    decimal: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class RawFile:
    names: list[str]
    batches: Iterator[list[pa.Array]]
    untyped: Collection[int]  # the text columns whose type is still to be found
    stored_as_numbers: Collection[int] = ()  # of those, the ones that the file did not hold as text
    comma_separated: bool = False


def refuse_many_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise DataRefused(f"The file has {count:,} columns; the limit is {MAX_COLUMNS:,}. Export fewer.")


def refuse_long_text(names: list[str], columns: list[pa.Array], rows_before: int = 0) -> None:
    for name, column in zip(names, columns, strict=True):
        # Bytes are faster to count, and no text has more characters than bytes.
        if (
            pa.types.is_string(column.type)
            and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_TEXT_LENGTH
        ):
            row = pc.index(pc.greater(pc.utf8_length(column), MAX_TEXT_LENGTH), True).as_py()
            if row >= 0:
                raise DataRefused(
                    f"Column {name!r} has a value past the limit of {MAX_TEXT_LENGTH:,} characters, "
                    f"in data row {rows_before + row + 1:,}. Shorten it, or export without that column."
                )
