"""Loads several tables at once."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from threading import Event
from typing import IO

import pyarrow as pa
import sqlalchemy as sa

from ..errors import ChurnError

Batches = Iterable[pa.RecordBatch]


def load_in_parallel(
    load: Callable[[sa.Table, Batches], None], loads: Mapping[sa.Table, Batches], threads: int
) -> None:
    """After a failure or a signal, the other loads stop at their next batch."""
    if threads == 1:
        for table, batches in loads.items():
            load(table, batches)
        return
    stopped = Event()
    with ExitStack() as files, ThreadPoolExecutor(threads) as pool:
        try:
            started = []
            # The batches come from one DuckDB connection, which runs one query at a time. So they wait in files.
            for table, batches in loads.items():
                file = files.enter_context(tempfile.TemporaryFile())
                started.append(pool.submit(load, table, _read(file, _write(file, batches), stopped)))
            for finished in as_completed(started):
                finished.result()
        finally:
            stopped.set()


def _write(file: IO[bytes], batches: Batches) -> list[tuple[pa.Schema, int]]:
    """Returns each batch's schema and length in the file."""
    return [(batch.schema, file.write(batch.serialize())) for batch in batches]


def _read(file: IO[bytes], written: list[tuple[pa.Schema, int]], stopped: Event) -> Iterator[pa.RecordBatch]:
    file.seek(0)
    for schema, length in written:
        if stopped.is_set():
            raise ChurnError("The load of another table has failed.")
        yield pa.ipc.read_record_batch(pa.py_buffer(file.read(length)), schema)
