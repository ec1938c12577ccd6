"""A file as typed batches. It is read to its end, and every doubt raised, before the first batch is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..console import Progress
from ..errors import UsageError
from .column_types import ColumnTyper
from .conversions import Conversion
from .delimited import read_delimited
from .names import distinct_names
from .parquet import read_parquet
from .source import Notes, ReadOptions, Source
from .spool import Spool
from .workbook import read_workbook

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq", ".parq"}


@dataclass(frozen=True)
class TypedFile:
    spool: Spool
    names: dict[int, str]
    conversions: dict[int, Conversion]
    notes: Notes

    @property
    def schema(self) -> pa.Schema:
        converted = {position: conversion.stored for position, conversion in self.conversions.items()}
        types = dict(enumerate(self.spool.types)) | converted
        return pa.schema([(name, types[position]) for position, name in self.names.items()])

    def batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self.spool.batches():
            columns = [self.conversions.get(at, _without_nul)(batch.column(at)) for at in self.names]
            yield pa.record_batch(columns, schema=self.schema)


def read_file(path: Path, options: ReadOptions, folder: Path, progress: Progress) -> TypedFile:
    """The result reads from a copy of the rows in `folder`."""
    notes: Notes = []
    source = _open(path, options, notes)
    spool = Spool(source, folder, progress)
    # A trailing separator makes a column with neither a name nor a value.
    kept = {at: name for at, name in enumerate(source.names) if name.strip() or spool.filled[at]}
    names = distinct_names(kept, notes)
    return TypedFile(spool, names, ColumnTyper(source, spool, names, options, notes).conversions(), notes)


def _open(path: Path, options: ReadOptions, notes: Notes) -> Source:
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Check the path.")
    suffix = path.suffix.lower()
    if suffix in {".json", ".jsonl", ".ndjson", ".xml", ".zip"}:
        raise UsageError(f"{suffix} files cannot be loaded. Give a CSV, Parquet or Excel file.")
    if suffix in _PARQUET:
        return read_parquet(path)
    return (read_workbook if suffix in _WORKBOOKS else read_delimited)(path, options, notes)


def _without_nul(column: pa.Array) -> pa.Array:
    """PostgreSQL cannot store the NUL character."""
    return pc.replace_substring(column, "\0", "") if pa.types.is_string(column.type) else column
