"""What every kind of file is read into, and the options that settle what a file leaves open."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pyarrow as pa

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

    `writes_points` says that the format itself suggests that 1.234 is a little more than one.
    """

    names: list[str]
    batches: Iterator[list[pa.Array]]
    untyped: Collection[int]
    writes_points: bool
