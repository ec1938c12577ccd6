"""Rows as a CSV file or an Excel workbook, in which text stays text. A file is written whole, or not at all."""

import csv
import math
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter

from churn_models.data.frames import as_text, is_numeric, plain

from ..errors import DataRefused, UsageError

Cell = str | float | None

EXCEL_ROWS, EXCEL_CELL_LENGTH = 1_048_576, 32_767
_LARGEST_NUMBER = 1e11  # Excel shows a longer one, such as a phone number, as 4.4E+11
_STARTS_A_FORMULA = tuple("=+-@")
_WIDEST_COLUMN, _ROWS_FOR_WIDTHS = 55, 200


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise UsageError(f"{path.name} must end in .csv or .xlsx, which chooses the format.")
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}. Make it, or choose another --output.")


def require_room(path: Path, rows: int) -> None:
    if _is_workbook(path) and rows >= EXCEL_ROWS:
        raise UsageError(
            f"The list has {rows:,} customers, and an Excel sheet holds {EXCEL_ROWS - 1:,}. "
            "Export it as .csv, or set retention.max_contacts."
        )


def as_cells(column: pa.Array) -> list[Cell]:
    """Numbers stay numbers, and all else becomes text."""
    column = plain(column)
    texts = as_text(column).to_pylist()
    if not is_numeric(column.type) or pa.types.is_boolean(column.type):
        return list(texts)
    return [text and _as_number(text) for text in texts]


def write_rows(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]], number_formats: Mapping[str, str]
) -> None:
    with _replacing(path) as draft:
        if _is_workbook(path):
            _write_workbook(draft, header, iter(rows), number_formats)
            return
        with draft.open(
            "w", encoding="utf-8-sig", newline=""
        ) as file:  # the mark tells Excel that it is UTF-8
            csv.writer(file).writerows(map(_without_formula, row) for row in chain([header], rows))


def drop_rows(path: Path, column: str, value: str) -> int:
    """Of a CSV file that `write_rows` wrote. Returns how many had the value."""
    as_it_is: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
    with path.open(**as_it_is) as file:
        rows = list(csv.reader(file))
    if not rows or column not in rows[0]:
        return 0
    position, written = rows[0].index(column), [_without_formula(value)]
    kept = [rows[0], *(row for row in rows[1:] if row[position : position + 1] != written)]
    if len(kept) < len(rows):
        with _replacing(path) as draft, draft.open("w", **as_it_is) as file:
            csv.writer(file).writerows(kept)
    return len(rows) - len(kept)


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _as_number(text: str) -> Cell:
    number = float(text)
    if not math.isfinite(number) or abs(number) >= _LARGEST_NUMBER:
        return text
    return int(number) if number.is_integer() else number


def _without_formula(cell: Cell) -> Cell:
    """CSV has no types, so a spreadsheet would run such text."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_STARTS_A_FORMULA) else cell


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    target = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".churn-export-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _write_workbook(
    path: Path, header: Sequence[str], rows: Iterator[Sequence[Cell]], number_formats: Mapping[str, str]
) -> None:
    with xlsxwriter.Workbook(
        path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    ) as book:
        sheet, first = book.add_worksheet("Contact list"), list(islice(rows, _ROWS_FOR_WIDTHS))
        # The format "@" keeps a cell as text after someone edits it.
        text, heading = (book.add_format({"num_format": "@", "bold": bold}) for bold in (False, True))
        numbers = [book.add_format({"num_format": number_formats.get(name, "General")}) for name in header]
        for position, cells in enumerate(zip(header, *first, strict=True)):
            longest = max(len(cell) if isinstance(cell, str) else 8 for cell in cells)
            sheet.set_column(position, position, min(longest + 4, _WIDEST_COLUMN))
        for line, row in enumerate(chain([header], first, rows)):
            for position, cell in enumerate(row):
                if isinstance(cell, str):
                    _write_text(sheet, line, position, header[position], cell, text if line else heading)
                elif cell is not None:
                    sheet.write_number(line, position, cell, numbers[position])
        sheet.freeze_panes(1, 2)
        sheet.autofilter(0, 0, line, len(header) - 1)


def _write_text(sheet: Any, line: int, position: int, column: str, text: str, style: object) -> None:
    if len(text) > EXCEL_CELL_LENGTH:
        raise DataRefused(
            f"{column!r} holds text past Excel's limit of {EXCEL_CELL_LENGTH:,} characters. Export it as .csv."
        )
    if text.startswith("<r>"):  # XlsxWriter would take it for its own XML
        sheet.write_rich_string(line, position, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(line, position, text, style)
