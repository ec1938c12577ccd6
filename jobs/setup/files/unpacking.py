"""Runs a file's reader in a process with limited memory.

A small workbook or Parquet file can unpack to any size, and its library allocates before we see a value.
"""

import os
import pickle
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import ChurnError, DataRefused
from ...limits import MAX_COLUMNS, MAX_TEXT_LENGTH, unpacking_memory

_OUT_OF_MEMORY = 3
# Otherwise these libraries reserve memory that they never use, and it counts towards the limit.
_ENVIRONMENT = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}


def unpack(read: Callable[..., Iterator[Any]], path: Path, *arguments: object) -> Iterator[Any]:
    """What `read(path, *arguments)` yields or raises."""
    limit = unpacking_memory(path.stat().st_size)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ENVIRONMENT,
    ) as process:
        assert process.stdin and process.stdout
        with process.stdin:
            pickle.dump((limit, read, (path, *arguments)), process.stdin)
        with suppress(EOFError, pickle.UnpicklingError):  # the exit status tells the end from a failure
            while not isinstance(item := pickle.load(process.stdout), Exception):
                yield item
            raise item
    if process.returncode < 0 or process.returncode == _OUT_OF_MEMORY:  # Rust aborts when it gets no memory
        raise DataRefused(
            f"{path.name} does not unpack in {limit // 10**6:,} MB of memory, the limit for a file of its size. "
            f"Look for values past the limit of {MAX_TEXT_LENGTH:,} characters, more than {MAX_COLUMNS:,} "
            "columns, or a cell far outside the table. Or export it as CSV."
        )
    if process.returncode:
        raise ChurnError(f"The reader of {path.name} stopped with status {process.returncode}.")


def _run_reader() -> None:
    limit, read, arguments = pickle.load(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold customers' data
    with suppress(ValueError):  # the machine's own limit is lower
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    try:
        for item in read(*arguments):
            pickle.dump(item, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()
    except MemoryError:
        os._exit(_OUT_OF_MEMORY)
    except Exception as error:
        pickle.dump(error, sys.stdout.buffer)


if __name__ == "__main__":
    _run_reader()
