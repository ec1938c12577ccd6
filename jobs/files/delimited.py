"""CSV and its relatives. DuckDB finds the dialect; Python's reader, which counts lines, reads the rows."""

import csv
import io
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import duckdb
import pyarrow as pa

from ..errors import DataRefused, UsageError
from ..limits import MAX_COLUMNS, MAX_ROW_LENGTH, MAX_TEXT_LENGTH
from .grid import read_grid
from .source import Notes, ReadOptions, Row, Source

_SNIFFED_CHARACTERS = 200_000
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_ALIGNED = "aligned"
_SNIFF = """
    SELECT len(Columns), Delimiter, Escape
    FROM sniff_csv(?, ignore_errors = ?, all_varchar = true, quote = '"', comment = '')
    WHERE len(Columns) > 1
"""


def read_delimited(path: Path, options: ReadOptions, notes: Notes) -> Source:
    lines = _lines(path, options.encoding)
    head = _head(lines)
    if "\0" in "".join(head[:1]):
        raise _not_text(path, options.encoding)
    delimiter = _DELIMITER_NAMES.get(options.delimiter or "", options.delimiter)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # a hint that Excel understands
        delimiter, head[0] = delimiter or declared[1], "\n"

    if delimiter == _ALIGNED:
        rows: Iterator[Row] = _aligned_rows(itertools.chain(head, lines))
    elif delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise UsageError("--delimiter takes one character, or one of the words tab, space and aligned.")
    else:
        sniffed, backslashes = _sniff(head)
        delimiter = delimiter or sniffed
        lines = itertools.chain(head, lines)
        rows = _rows(map(_unescape, lines) if backslashes else lines, delimiter)

    source = read_grid(rows, options, notes, writes_points=delimiter == ",")
    if len(source.names) == 1 and options.delimiter is None and re.search(r"[\s;,|]", source.names[0]):
        raise UsageError(
            f"{path.name} reads as a single column. Name its separator with --delimiter: a character, tab, "
            "space, or aligned for columns two or more spaces apart. For one column, give --delimiter ,"
        )
    return source


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        # Arrow's stream unpacks .gz, .bz2 and .zst.
        with io.TextIOWrapper(pa.input_stream(path), encoding or "utf-8", newline="") as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_LENGTH + 1), ""), 1):
                if len(line) > MAX_ROW_LENGTH:
                    raise _too_long(number)
                yield line.removeprefix("\ufeff") if number == 1 else line
    except LookupError:
        raise UsageError(f"--encoding {encoding} is not an encoding. Try cp1252 or utf-16.") from None
    except UnicodeError:
        raise _not_text(path, encoding) from None
    except PermissionError:
        raise
    except (OSError, pa.ArrowException) as error:
        raise DataRefused(f"{path.name} cannot be read ({error}). Export it again.") from None


def _too_long(line: int) -> DataRefused:
    return DataRefused(
        f"Line {line:,} starts a row past the limit of {MAX_ROW_LENGTH:,} characters. A row may have "
        f"{MAX_COLUMNS:,} values, and a value {MAX_TEXT_LENGTH:,} characters. Correct it, or export less."
    )


def _not_text(path: Path, encoding: str | None) -> UsageError:
    return UsageError(
        f"{path.name} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, such as cp1252 "
        "(Excel's CSV on Windows) or utf-16, or save it as UTF-8."
    )


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if size > _SNIFFED_CHARACTERS:
            break
    return head


def _sniff(head: list[str]) -> tuple[str, bool]:
    """The delimiter, and whether quotes are escaped by backslashes."""
    for delimiter in ",;\t|":  # the sniffer needs memory for each column
        if any(line.count(delimiter) > MAX_TEXT_LENGTH for line in head):
            return delimiter, False
    dialects = [(0, ",", "")]  # if nothing fits, reading names the line that is at fault
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("".join(line.rstrip("\r\n") + "\n" for line in head if line.strip()), "utf-8")
        # The strict sniffer sees past a title, and the lenient one past a footer.
        for lenient in (False, True):
            with suppress(duckdb.Error):
                dialects += database.execute(_SNIFF, [str(sample), lenient]).fetchall()
    _, delimiter, escape = max(dialects, key=lambda dialect: dialect[0])
    return delimiter, escape == "\\"


def _unescape(line: str) -> str:
    """The reader's own `escapechar` would also eat the backslash of a path, or of MySQL's NULL."""
    return re.sub(r'\\(["\\])', lambda escaped: '""' if escaped[1] == '"' else escaped[1], line)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    start, length = 1, 0

    def counted() -> Iterator[str]:  # quotes let one row go on for any number of lines
        nonlocal length
        for line in lines:
            length += len(line)
            if length > MAX_ROW_LENGTH:
                raise _too_long(start)
            yield line

    reader = csv.reader(counted(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield start, cells
            start, length = reader.line_num + 1, 0
    except csv.Error as error:
        raise DataRefused(
            f"Line {start:,} has a stray or unclosed quote, or a value past the limit of {MAX_TEXT_LENGTH:,} "
            f"characters ({error}). Correct it, or name the separator with --delimiter."
        ) from None


def _aligned_rows(lines: Iterable[str]) -> Iterator[Row]:
    return enumerate((re.split(r"\s{2,}|\t", line.strip()) for line in lines), 1)
