"""A job's working folder. It holds customer data, so it is private to its owner and removed afterwards."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from .project import Project


@contextmanager
def staging_folder(project: Project, job: str) -> Iterator[Path]:
    """Call with the job's lock held: what an earlier run of it left behind is removed first."""
    root = project.path(project.settings.spark.staging)
    root.mkdir(parents=True, exist_ok=True)
    remove_leftovers(project, job)
    folder = Path(tempfile.mkdtemp(prefix=_prefix(project, job), dir=root))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_leftovers(project: Project, job: str) -> None:
    for leftover in project.path(project.settings.spark.staging).glob(f"{_prefix(project, job)}*"):
        shutil.rmtree(leftover, ignore_errors=True)


@contextmanager
def scratch_database(parent: Path) -> Iterator[tuple[Path, duckdb.DuckDBPyConnection]]:
    """A folder, and a DuckDB that ranks and joins a whole snapshot in bounded memory by spilling there."""
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": "1GB",
            "threads": 2,  # each needs its share of that memory
            "temp_directory": f"{folder}/spill",
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(f"{folder}/scratch.duckdb", config=settings) as database:
            database.execute("SET enable_progress_bar = false")
            yield Path(folder), database


def _prefix(project: Project, job: str) -> str:
    """Projects may share a staging folder, and must not clean up each other's."""
    identity = (project.settings.name, project.warehouse.label, project.warehouse.schema)
    return f"{job}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}-"
