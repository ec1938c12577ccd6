"""Rows of text, from a CSV file or a sheet, as columns: without the title, empty rows and totals."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataRefused, UsageError
from ...warehouse.engines.generic import batch_rows
from .header import filled, find_header, refuse_second_header
from .source import Notes, NumberedRow, RawFile, ReadOptions, refuse_many_columns

_HEAD_ROWS = 60
_BATCH_CHARACTERS = 20_000_000
# As a workbook's error cells, also once it is saved as CSV.
_NO_VALUE = pa.array(["", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"])
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|totale|sum|summe|gesamt)\s*:?", re.IGNORECASE)


def read_grid(rows: Iterator[NumberedRow], options: ReadOptions, notes: Notes) -> RawFile:
    rows = (row for row in rows if any(map(str.strip, row[1])))
    if options.footer_rows:
        behind, ahead = itertools.tee(rows)
        rows = (
            row for _, row in zip(itertools.islice(ahead, options.footer_rows, None), behind, strict=False)
        )
    head = []
    for row in itertools.islice(rows, _HEAD_ROWS + (options.header_row or 0)):
        refuse_many_columns(len(row[1]))
        head.append(row)
    if not head:
        raise DataRefused("The file is empty. Export it again.")

    if options.header_row is None:
        line, names = find_header(head)
        if line != head[0][0]:
            notes.append(f"Line {line} is the header; what stands above it was skipped (--header-row).")
    elif line := options.header_row:
        if not (names := dict(head).get(line, [])):
            raise DataRefused(f"Line {line} is empty, or is not in the file. Check --header-row.")
    else:
        names = [f"column_{number}" for number, _ in enumerate(head[-1][1], 1)]
    if options.data_row is None:
        refuse_second_header([row for row in head if row[0] > line])

    first_line = max(line + 1, options.data_row or 0)
    body = itertools.dropwhile(lambda row: row[0] < first_line, itertools.chain(head, rows))
    return RawFile(names, _batches(body, names, options, notes), untyped=range(len(names)))


def _batches(
    body: Iterator[NumberedRow], names: list[str], options: ReadOptions, notes: Notes
) -> Iterator[list[pa.Array]]:
    width, repeats, characters = len(names), 0, 0
    size = batch_rows(width) * width
    cells: list[str] = []  # row after row in one list, which Arrow converts in a single call
    line, row = 0, names
    for line, row in body:
        if row == names:
            repeats += 1
            continue
        cells += row if len(row) == width else _at_header_width(line, row, names)
        characters += len("".join(row))
        if len(cells) >= size or characters >= _BATCH_CHARACTERS:
            yield _columns(cells, width)
            cells, characters = [], 0
    if options.footer_rows is None and line and _TOTAL.fullmatch(next(filter(None, map(str.strip, row)))):
        raise UsageError(
            f"Line {line:,}, the last, looks like a row of totals. "
            "Leave it out with --footer-rows 1, or keep it with --footer-rows 0."
        )
    if repeats:
        notes.append(f"{repeats:,} repeats of the header were skipped.")
    if cells:
        yield _columns(cells, width)


def _at_header_width(line: int, row: list[str], names: list[str]) -> list[str]:
    """Only trailing separators may make a row longer or shorter than the header."""
    if filled(row[len(names) :]) or filled(names[len(row) :]):
        raise DataRefused(
            f"Line {line:,} has {len(row):,} values, but the header has {len(names):,}. Correct the line, "
            "or see --delimiter, --header-row and --footer-rows."
        )
    return (row + [""] * len(names))[: len(names)]


def _columns(cells: list[str], width: int) -> list[pa.Array]:
    text = pc.utf8_trim(pa.array(cells, pa.string()), " \t\r\n\0\u00a0")
    text = pc.if_else(pc.is_in(text, _NO_VALUE), None, text)
    return [text.take(np.arange(position, len(cells), width)) for position in range(width)]
