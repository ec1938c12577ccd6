"""A file as typed batches. It is read to its end and checked before the first batch is given."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ...console import Progress
from ...errors import UsageError
from .column_types import ColumnTyper
from .delimited import read_delimited
from .names import distinct_names
from .parquet import read_parquet
from .row_copy import RowCopy
from .source import Notes, RawFile, ReadOptions
from .workbook import read_workbook


class TypedFile:
    def __init__(
        self, path: Path, options: ReadOptions, folder: Path, progress: Progress, unfit: re.Pattern[str]
    ) -> None:
        """Keeps a copy of the rows in `folder`. `unfit` matches what the warehouse allows in no column's name."""
        self.notes: Notes = []
        file = _open(path, options, self.notes)
        self._copy = copy = RowCopy(file, folder, progress)
        self.rows = copy.rows
        # A trailing separator makes a column with neither a name nor a value.
        kept = {at: name for at, name in enumerate(file.names) if name.strip() or copy.nulls[at] < copy.rows}
        names = distinct_names(kept, self.notes, unfit)
        conversions = ColumnTyper(file, copy, names, options, self.notes).conversions()
        self._converters = {at: conversions.get(at) or _without_nul for at in names}
        self.schema = pa.schema(
            (name, (conversions.get(at) or copy.schema[at]).type) for at, name in names.items()
        )

    def batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self._copy.batches():
            columns = [convert(batch.column(at)) for at, convert in self._converters.items()]
            yield pa.record_batch(columns, schema=self.schema)


def _open(path: Path, options: ReadOptions, notes: Notes) -> RawFile:
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Check the path.")
    match suffix := path.suffix.lower():
        case ".json" | ".jsonl" | ".ndjson" | ".xml" | ".zip":
            raise UsageError(f"{suffix} files cannot be loaded. Give a CSV, Parquet or Excel file.")
        case ".parquet" | ".pq" | ".parq":
            return read_parquet(path)
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            return read_workbook(path, options, notes)
    return read_delimited(path, options, notes)


def _without_nul(column: pa.Array) -> pa.Array:
    """PostgreSQL cannot store the NUL character."""
    has_nul = pa.types.is_string(column.type) and b"\0" in bytes(column.buffers()[2] or b"")  # a fast search
    return pc.replace_substring(column, "\0", "") if has_nul else column
