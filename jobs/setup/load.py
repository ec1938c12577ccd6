"""`churn load`: a CSV, Parquet or Excel file into a table of the warehouse."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ..console import Progress, stage
from ..errors import UsageError
from ..project import connect
from ..store.layout import VERSION_TABLE
from ..store.schema import our_names
from ..warehouse.connection import Warehouse
from ..warehouse.locks import LEASES_TABLE
from ..warehouse.user_tables import TableName, refuse_taken, write_table
from .address import warehouse_settings
from .files.made_ids import with_made_ids
from .files.names import MAX_NAME_BYTES
from .files.reading import TypedFile
from .files.source import Notes, ReadOptions

_TYPE_NAMES = {"int64": "integer", "double": "number", "string": "text", "bool": "boolean", "date32": "date"}


@dataclass(frozen=True)
class Loaded:
    table: TableName
    warehouse: str
    rows: int
    columns: pa.Schema
    notes: Notes

    def summary(self) -> list[str]:
        kinds = (str(kind).partition("[")[0] for kind in self.columns.types)
        counts = Counter(_TYPE_NAMES.get(kind, kind) for kind in kinds)
        return [
            f"Loaded {self.rows:,} rows into {self.table} in {self.warehouse}.",
            f"{len(self.columns):,} columns: " + ", ".join(f"{n} {kind}" for kind, n in counts.most_common()),
            *self.notes,
        ]


def load(
    folder: Path,
    path: Path,
    table: str,
    *,
    url: str | None = None,
    replace: bool = False,
    make_id: str | None = None,
    options: ReadOptions | None = None,
) -> Loaded:
    name = TableName.parse(table)
    with (
        closing(connect(folder, warehouse_settings(folder, url), create=True)) as warehouse,
        tempfile.TemporaryDirectory(prefix="churn-load-") as copy_folder,
    ):
        _check_name(warehouse, name)
        folder.mkdir(parents=True, exist_ok=True)
        with warehouse.engine.connect() as connection:
            refuse_taken(connection, name, replace)  # now, and not after minutes of reading
        with stage("Reading") as progress:
            file = TypedFile(
                path, options or ReadOptions(), Path(copy_folder), progress, warehouse.dialect.unfit_in_names
            )
        with stage("Loading") as progress:
            schema, batches = file.schema, _counted(file, progress)
            if make_id is not None:
                schema, batches = with_made_ids(file, make_id, batches)
            write_table(warehouse, name, schema, batches, replace=replace)
        return Loaded(name, warehouse.label, file.rows, schema, file.notes)


def _check_name(warehouse: Warehouse, name: TableName) -> None:
    if name.name.lower() in our_names(warehouse) | {VERSION_TABLE, LEASES_TABLE}:
        raise UsageError(f"{name.name} is the name of one of churn's own tables. Choose another --table.")
    if len(name.name.encode()) > MAX_NAME_BYTES:
        raise UsageError(f"A table's name can be {MAX_NAME_BYTES} bytes long. Choose a shorter --table.")
    if name.schema and warehouse.engine.name == "sqlite":
        raise UsageError(f"SQLite has no schemas, so {name} cannot be made. Choose a --table with no dot.")


def _counted(file: TypedFile, progress: Progress) -> Iterator[pa.RecordBatch]:
    done = 0
    for batch in file.batches():
        yield batch
        done += batch.num_rows
        progress(done, file.rows, "rows")
