"""A file's rows in a temporary file, read a column at a time to type them, then again to load them."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...console import Progress
from ...errors import DataRefused
from .source import RawFile, refuse_long_text


class RowCopy:
    def __init__(self, file: RawFile, folder: Path, progress: Progress) -> None:
        if not (first := next(file.batches, None)):
            raise DataRefused("The file has column names but no rows. Export it again.")
        self._path = str(folder / "rows.arrow")
        self.schema = pa.schema((str(position), column.type) for position, column in enumerate(first))
        self.rows, self.nulls, self.bytes = 0, np.zeros(len(first)), np.zeros(len(first))
        with pa.ipc.new_file(
            self._path, self.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")
        ) as out:
            for columns in itertools.chain([first], file.batches):
                refuse_long_text(file.names, columns, self.rows)
                out.write(pa.record_batch(columns, schema=self.schema))
                self.rows += len(columns[0])
                self.nulls += [column.null_count for column in columns]
                self.bytes += [column.nbytes for column in columns]
                progress(self.rows, detail="rows")

    def batches(self, only: list[int] | None = None) -> Iterator[pa.RecordBatch]:
        options = pa.ipc.IpcReadOptions(included_fields=only, use_threads=False)
        with pa.OSFile(self._path) as file, pa.ipc.open_file(file, options=options) as reader:
            yield from map(reader.get_batch, range(reader.num_record_batches))

    def distinct(self, position: int) -> pa.Array:
        parts = [pc.unique(batch.column(0)) for batch in self.batches([position])]
        return pc.unique(pa.chunked_array(parts)).drop_null()

    def find(self, position: int, values: pa.Array) -> tuple[int, int]:
        """How many rows hold one of these values, and the first that does, counting from 1."""
        found = pa.chunked_array(pc.is_in(batch.column(0), values) for batch in self.batches([position]))
        return pc.sum(found).as_py(), pc.index(found, True).as_py() + 1
