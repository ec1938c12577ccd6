"""What every kind of file is read into, and the options that settle what a file leaves open."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataRefused
from ..limits import MAX_COLUMNS, MAX_TEXT_LENGTH

# What the summary should tell the user: anything skipped, renamed or decided for them.
Notes = list[str]
# A row's cells, after its line number in the file.
Row = tuple[int, list[str]]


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
class Source:
    """`untyped` are the positions of the text columns whose type is still to be found.

    `stored_as_numbers` are those of them whose numbers were not text in the file. It is final after the last
    batch. `writes_points` says that the format itself suggests that 1.234 is a little more than one.
    """

    names: list[str]
    batches: Iterator[list[pa.Array]]
    untyped: Collection[int]
    stored_as_numbers: Collection[int] = ()
    writes_points: bool = False


def refuse_many_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise DataRefused(f"The file has {count:,} columns; the limit is {MAX_COLUMNS:,}. Export fewer.")


def refuse_long_text(names: list[str], columns: list[pa.Array], rows_before: int = 0) -> None:
    for name, column in zip(names, columns, strict=True):
        if pa.types.is_string(column.type):
            row = pc.index(pc.greater(pc.utf8_length(column), MAX_TEXT_LENGTH), True).as_py()
            if row >= 0:
                raise DataRefused(
                    f"Column {name!r} has a value past the limit of {MAX_TEXT_LENGTH:,} characters, "
                    f"in data row {rows_before + row + 1:,}. Shorten it, or export without that column."
                )
