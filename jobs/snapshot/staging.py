"""A job's working folder. It holds customer data, so it is private to its owner and removed afterwards."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..project import Project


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


def _prefix(project: Project, job: str) -> str:
    """Projects may share a staging folder, and must not clean up each other's."""
    identity = (project.settings.name, project.warehouse.label, project.warehouse.schema)
    return f"{job}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}-"
