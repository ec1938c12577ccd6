"""A file's rows in a temporary file, read a column at a time to type them, then again to load them."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..console import Progress
from ..errors import DataRefused
from .source import Source, refuse_long_text


class Spool:
    def __init__(self, source: Source, folder: Path, progress: Progress) -> None:
        self._path, self._names = folder / "rows.arrow", source.names
        self.rows = 0
        self.filled = [0] * len(source.names)  # values in each column
        self.sizes = [0] * len(source.names)  # bytes in each column
        batches = map(self._checked, source.batches)
        first = next(batches, None)
        if first is None:
            raise DataRefused("The file has column names but no rows. Export it again.")
        self.types: list[pa.DataType] = first.schema.types
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_file(self._path, first.schema, options=options) as writer:
            writer.write(first)
            for batch in batches:
                writer.write(batch)
                progress(self.rows, detail="rows")

    def batches(self, only: list[int] | None = None) -> Iterator[pa.RecordBatch]:
        """Of an Arrow file, unlike a stream, only the columns asked for are read."""
        with pa.OSFile(str(self._path)) as file:
            reader = pa.ipc.open_file(
                file, options=pa.ipc.IpcReadOptions(included_fields=only, use_threads=False)
            )
            yield from map(reader.get_batch, range(reader.num_record_batches))

    def distinct(self, position: int) -> pa.Array:
        parts = [pc.unique(batch.column(0)) for batch in self.batches([position])]
        return pc.unique(pa.chunked_array(parts)).drop_null()

    def find(self, position: int, values: pa.Array) -> tuple[int, int]:
        """How many rows hold one of these values, and the first that does, counting from 1."""
        found = pa.chunked_array(pc.is_in(batch.column(0), values) for batch in self.batches([position]))
        return pc.sum(found).as_py(), pc.index(found, True).as_py() + 1

    def _checked(self, columns: list[pa.Array]) -> pa.RecordBatch:
        for position, column in enumerate(columns):
            self.filled[position] += len(column) - column.null_count
            self.sizes[position] += column.nbytes
        refuse_long_text(self._names, columns, self.rows)
        self.rows += len(columns[0])
        return pa.record_batch(columns, names=[str(position) for position in range(len(columns))])
