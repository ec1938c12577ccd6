"""Excel and OpenDocument workbooks. Cells become text, and are then typed like those of a CSV file."""

import datetime as dt
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from ...errors import DataRefused, UsageError
from ...limits import MAX_COLUMNS
from .grid import read_grid
from .source import Notes, RawFile, ReadOptions, refuse_many_columns
from .unpacking import unpack

_HAS_MARK = re.compile(r"\d[.,]\d").search


def read_workbook(path: Path, options: ReadOptions, notes: Notes) -> RawFile:
    stored_as_numbers = set(range(MAX_COLUMNS))

    def rows() -> Iterator[list[str]]:
        for block, with_written_numbers in unpack(_blocks, path, options):
            stored_as_numbers.difference_update(with_written_numbers)
            yield from block

    source = read_grid(enumerate(rows(), 1), options, notes)
    return replace(source, stored_as_numbers=stored_as_numbers)


def _blocks(path: Path, options: ReadOptions) -> Iterator[tuple[list[list[str]], set[int]]]:
    """Some rows as text, and the columns in which they have a text cell such as 12.500."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, options.sheet)
    except CalamineError as error:
        raise DataRefused(
            f"{path.name} cannot be read as a workbook ({error}). Save it again, as .xlsx or CSV."
        ) from None
    refuse_many_columns(sheet.width)
    decimal, rows = options.decimal or ".", sheet.iter_rows()
    while block := list(itertools.islice(rows, 100)):
        written = {
            at for row in block for at, cell in enumerate(row) if isinstance(cell, str) and _HAS_MARK(cell)
        }
        yield [[_text(cell, decimal) for cell in row] for row in block], written


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        if wanted not in names:
            raise UsageError(f"There is no sheet {wanted!r}. Give --sheet one of {_listed(names)}.")
        names = [wanted]
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise DataRefused("The sheet is empty. Export it again, or choose another with --sheet.")
    if len(filled) > 1:
        raise UsageError(
            f"The workbook has several sheets: {_listed([sheet.name for sheet in filled])}. "
            "Choose one with --sheet."
        )
    return filled[0]


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell).replace(".", decimal)
    return cell.isoformat(" ") if isinstance(cell, dt.datetime) else str(cell)
