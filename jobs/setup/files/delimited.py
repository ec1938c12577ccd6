"""CSV and similar files. Arrow unpacks them, DuckDB finds the dialect, and Python's reader splits the rows."""

import csv
import io
import itertools
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa

from ...errors import DataRefused, UsageError
from ...limits import MAX_ROW_LENGTH, MAX_TEXT_LENGTH
from .grid import read_grid
from .source import Notes, NumberedRow, RawFile, ReadOptions

_SAMPLE_CHARACTERS = 200_000
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "aligned": "\t"}
_SNIFF = """
    SELECT len(Columns), Delimiter, Escape
    FROM sniff_csv(?, ignore_errors = ?, all_varchar = true, quote = '"', comment = '') WHERE len(Columns) > 1
"""


def read_delimited(path: Path, options: ReadOptions, notes: Notes) -> RawFile:
    delimiter = _DELIMITER_NAMES.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise UsageError("--delimiter takes one character, or one of the words tab, space and aligned.")
    text = _sample_then_lines(path, options.encoding or "UTF-8")
    sample = next(text)
    if declared := re.match(r'"?sep=(.)"? *(?=[\r\n])', sample):  # a hint that Excel understands
        delimiter, sample = delimiter or declared[1], sample[declared.end() :]
    sniffed, escape = _sniff(sample)
    lines = itertools.chain(io.StringIO(sample, newline=""), text)
    rows = _rows(lines, delimiter or sniffed, escape, aligned=options.delimiter == "aligned")
    file = read_grid(rows, options, notes)
    if len(file.names) == 1 and options.delimiter is None and re.search(r"[\s;,|]", file.names[0]):
        raise UsageError(
            f"{path.name} reads as a single column. Name its separator with --delimiter: a character, tab, "
            "space, or aligned for columns two or more spaces apart. For one column, give --delimiter ,"
        )
    return replace(file, comma_separated=(delimiter or sniffed) == ",")


def _sample_then_lines(path: Path, encoding: str) -> Iterator[str]:
    """The first lines in one piece, then one at a time. A line is cut just past the limit."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
            lines = iter(lambda: text.readline(MAX_ROW_LENGTH + 2), "")
            sample = text.read(_SAMPLE_CHARACTERS).removeprefix("\ufeff") + next(lines, "")
            if re.match(r"[^\r\n]*\0", sample):  # UTF-16 with no byte-order mark is valid UTF-8
                raise UnicodeError
            yield sample
            yield from lines
    except LookupError:
        raise UsageError(f"--encoding {encoding} is not an encoding. Try cp1252 or utf-16.") from None
    except UnicodeError:
        raise UsageError(
            f"{path.name} is not {encoding} text. Name its encoding with --encoding, such as cp1252 "
            "(Excel's CSV on Windows) or utf-16, or save it as UTF-8."
        ) from None
    except PermissionError:
        raise
    except (OSError, pa.ArrowException) as error:
        raise DataRefused(f"{path.name} cannot be read ({error}). Export it again.") from None


def _sniff(sample: str) -> tuple[str, str]:
    """The delimiter, and the character that escapes quotes."""
    dialects = [(0, ",", "")]  # if nothing fits, reading names the line that is at fault
    with tempfile.NamedTemporaryFile() as file, duckdb.connect(config={"memory_limit": "200MB"}) as database:
        Path(file.name).write_text(re.sub(r"[\r\n]\s*[\r\n]|\r", "\n", sample).lstrip("\n"), "utf-8")
        for lenient in (False, True):  # strict copes with a title, and lenient with a footer
            with suppress(duckdb.Error):
                dialects += database.execute(_SNIFF, [file.name, lenient]).fetchall()
    return max(dialects, key=lambda dialect: dialect[0])[1:]


def _rows(lines: Iterator[str], delimiter: str, escape: str, aligned: bool) -> Iterator[NumberedRow]:
    # Not DuckDB's reader: it fails on mixed line ends and lines of spaces, and gives no line numbers.
    start, length = 1, 0

    def prepared() -> Iterator[str]:
        nonlocal length
        for line in lines:
            if (length := length + len(line)) > MAX_ROW_LENGTH:  # a row can go on for many lines
                raise DataRefused(
                    f"Line {start:,} starts a row past the limit of {MAX_ROW_LENGTH:,} characters. Shorten it."
                )
            if aligned:
                line = re.sub(r"\s{2,}", "\t", line.strip())
            elif escape == "\\":  # a reader's own escape option drops the backslash of "C:\x" too
                line = re.sub(r'\\(["\\])', lambda escaped: escaped[1].replace('"', '""'), line)
            yield line

    quote = None if aligned else '"'
    reader = csv.reader(prepared(), delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield start, cells
            start, length = reader.line_num + 1, 0
    except csv.Error as error:
        raise DataRefused(
            f"Line {start:,} has a stray or unclosed quote, or a value past the limit of {MAX_TEXT_LENGTH:,} "
            f"characters ({error}). Correct it, or name the separator with --delimiter."
        ) from None
