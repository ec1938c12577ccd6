"""Finds the header among the first rows of a sheet or a CSV file, below any title."""

import re

from churn_models.data.frames import normalise
from churn_models.data.values import BLANKS

from ...errors import UsageError
from .source import NumberedRow

_NUMBER_OR_DATE = re.compile(r"[^\w]*\d[\d\W]*(e[+-]?\d+)?", re.IGNORECASE)


def filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_header(rows: list[NumberedRow]) -> NumberedRow:
    """The fullest row of words above the data. `rows` holds no empty row."""
    # Not DuckDB's guess: it takes a padded title for the header, and skips every row above a long last one.
    width = max(filled(cells) for _, cells in rows)
    wide = [row for row in rows if filled(row[1]) > width / 2]
    above_data = []
    for row in wide:
        if not any(map(_is_number_or_date, row[1])):
            above_data.append(row)
        elif above_data or filled(row[1]) >= min(width, 3):  # not a line such as "Exported, 2026-01-31"
            break
    if not above_data:
        raise UsageError(
            f"Line {wide[0][0]} holds numbers or dates, so it may not be the header. "
            "Give the header's line with --header-row, or --header-row 0 if there is none. "
            "If the separator was missed, give --delimiter (aligned, for spaces)."
        )
    header = max(above_data, key=lambda row: filled(row[1]))
    first = above_data[0]
    is_all_words = len(above_data) == len(wide)  # then the fuller row may be a customer's
    if first is not header and (is_all_words or filled(first[1]) > 2):
        raise UsageError(
            f"The header could be line {first[0]} or line {header[0]}. Say which with --header-row."
        )
    return header


def refuse_second_header(body: list[NumberedRow]) -> None:
    """A row of units, or the lower half of a header, would make every column of numbers text."""
    if len(body) < 3:
        return
    (line, first), rest = body[0], [cells for _, cells in body[1:]]
    above_numbers = [
        cell
        for cell, *below in zip(first, *rest, strict=False)
        if filled(below) and all(_is_number_or_date(value) or normalise(value) in BLANKS for value in below)
    ]
    words = [cell for cell in above_numbers if normalise(cell) not in BLANKS]
    if words and not any(map(_is_number_or_date, words)) and (len(words) > 1 or filled(first) == 1):
        raise UsageError(
            f"Line {line} has words where the rows below have numbers. If it holds the column names, give "
            f"--header-row {line}; if units, --data-row {body[1][0]}; if a customer, --data-row {line}."
        )


def _is_number_or_date(cell: str) -> bool:
    return len(cell) < 50 and _NUMBER_OR_DATE.fullmatch(cell) is not None
