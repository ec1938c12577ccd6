"""A job's working folder. It holds customer data, so it is private to its owner and removed afterwards.

With staging on an object store, the folder has a namesake there for what Spark's workers read and write.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import pyarrow as pa

from ..errors import ChurnError, UsageError
from ..project import Project
from ..spark.folder import Folder

_IN_USE = "in-use.lock"


@contextmanager
def staging_folder(project: Project, job: str) -> Iterator[Path]:
    """Call with the job's lock held, or `keep_in_use`. What an earlier run left behind is removed first."""
    project.staging.mkdir(parents=True, exist_ok=True)
    remove_leftovers(project, job)
    folder = Path(tempfile.mkdtemp(prefix=_prefix(project, job), dir=project.staging))
    try:
        if project.settings.spark.stages_remotely:
            with _object_store(project) as store:
                (store / folder.name).write("probe", pa.table({}))
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(ChurnError):  # the next run tries again
            _remove_namesakes(project, job)


def keep_in_use(folder: Path) -> filelock.BaseFileLock:
    """For a job that takes no lock in the warehouse. While this is held, its folder is no leftover."""
    return filelock.FileLock(folder / _IN_USE, blocking=False)


def remove_leftovers(project: Project, job: str) -> None:
    for leftover in project.staging.glob(f"{_prefix(project, job)}*"):
        with suppress(filelock.Timeout):
            if (leftover / _IN_USE).exists():
                with keep_in_use(leftover):
                    pass
            shutil.rmtree(leftover, ignore_errors=True)
    _remove_namesakes(project, job)


def _remove_namesakes(project: Project, job: str) -> None:
    """Those whose working folder is gone."""
    if project.settings.spark.stages_remotely:
        with _object_store(project) as store:
            for name in store.names():
                if name.startswith(_prefix(project, job)) and not (project.staging / name).exists():
                    store.remove(name)


@contextmanager
def _object_store(project: Project) -> Iterator[Folder]:
    url = project.settings.spark.staging
    try:
        yield Folder.at(url)
    except (ImportError, ValueError) as error:
        raise UsageError(f"spark.staging cannot be used: {error}") from None
    except Exception as error:  # each store's client has errors of its own
        kind = UsageError if isinstance(error, PermissionError | FileNotFoundError) else ChurnError
        raise kind(
            f"spark.staging cannot be written at {url} ({type(error).__name__}). Check that the bucket exists, "
            "and that this host has credentials that may list, read, write and delete there."
        ) from error


def _prefix(project: Project, job: str) -> str:
    """Projects may share a staging folder, and must not clean up each other's."""
    identity = (project.settings.name, project.warehouse.label, project.warehouse.schema)
    return f"{job}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}-"
