"""Excel and OpenDocument workbooks. Cells become text, and are then typed like those of a CSV file."""

import datetime as dt
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from ..errors import DataRefused, UsageError
from .grid import read_grid
from .source import Notes, ReadOptions, Source


def read_workbook(path: Path, options: ReadOptions, notes: Notes) -> Source:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, options.sheet)
    except CalamineError as error:
        raise DataRefused(
            f"{path.name} cannot be read as a workbook ({error}). Save it again, as .xlsx or CSV."
        ) from None
    decimal = options.decimal or "."
    rows = ([_text(cell, decimal) for cell in row] for row in sheet.iter_rows())
    return read_grid(enumerate(rows, 1), options, notes, writes_points=True)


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
