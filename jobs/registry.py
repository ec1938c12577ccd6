"""The model registry: versions in churn_models, their files in model.store, and which one is champion."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from churn_models.errors import BundleError

from .errors import ChurnError, UsageError
from .project import Project
from .runs import who
from .warehouse.types import now

if TYPE_CHECKING:
    from churn_models.bundle import Bundle


def champion(project: Project) -> Any:
    """The champion's row of churn_models, or None."""
    models = project.tables.models
    return project.warehouse.row(sa.select(models).where(models.c.status == "champion"))


def find(project: Project, version: int | None) -> Any:
    """A version's row of churn_models; the champion's if no version is given."""
    models = project.tables.models
    if version is None:
        found, remedy = champion(project), "No model has been promoted yet. Run `churn retrain` first."
    else:
        found = project.warehouse.row(sa.select(models).where(models.c.model_version == version))
        remedy = f"There is no model version {version}. `churn models list` shows them."
    if found is None:
        raise UsageError(remedy)
    return found


def beats_chance(auc: float, auc_low: float) -> bool:
    """By three standard errors, not two: one shuffled label set in forty would pass the interval itself."""
    return bool(auc - 1.5 * (auc - auc_low) > 0.5)


def folder_of(project: Project, location: str) -> str:
    store = project.settings.model.store
    return f"{store.rstrip('/')}/{location}" if "://" in store else str(project.path(store) / location)


def checksum_of(folder: str) -> str:
    import fsspec

    from churn_models.storage import MANIFEST

    filesystem, root = fsspec.url_to_fs(folder)
    return hashlib.sha256(filesystem.cat_file(f"{root}/{MANIFEST}")).hexdigest()


def load(project: Project, model: Any) -> "Bundle":
    from churn_models.bundle import Bundle

    folder = folder_of(project, model.location)
    with _reaching(folder) as (filesystem, root):
        filesystem.info(root)  # a whole folder is missing when a mount or the working folder is wrong
        bundle = Bundle.load(folder)
    if checksum_of(folder) != model.checksum:
        raise UsageError(
            f"{folder}/manifest.json is not the one registered as version {model.model_version}. "
            "Restore the folder from a backup, or use another version."
        )
    return bundle


def require_writable_store(project: Project) -> None:
    with _reaching(folder_of(project, "")) as (filesystem, root):
        probe = f"{root.rstrip('/')}/.probe-{secrets.token_hex(6)}"
        filesystem.makedirs(root, exist_ok=True)
        filesystem.pipe_file(probe, b"")
        filesystem.rm_file(probe)


@contextmanager
def _reaching(folder: str) -> Iterator[tuple[Any, str]]:
    """A folder's file system and path. A store that does not answer is a transient failure."""
    import fsspec

    try:
        yield fsspec.url_to_fs(folder)
    except ImportError as error:
        raise UsageError(f"model.store needs a package that is not installed: {error}") from None
    except (OSError, BundleError) as error:
        cause = error.__cause__ if isinstance(error, BundleError) else error
        if not isinstance(cause, OSError) or isinstance(cause, PermissionError):
            raise
        raise ChurnError(
            f"The model store cannot be reached at {folder} ({type(cause).__name__}). Check that it is up or "
            "mounted, and that model.store names the same place from every folder and host. "
            "If the champion's files are really gone, run `churn retrain --champion-lost`."
        ) from error


def promote(project: Project, version: int, reason: str) -> None:
    model = find(project, version)
    if not beats_chance(model.auc, model.auc_low):
        raise UsageError(
            f"Version {version} is no better than chance (AUC {model.auc:.3f}), so it cannot serve."
        )
    load(project, model)  # so that a damaged model is found now, not tonight
    with project.warehouse.transaction() as connection:
        if lock_registry(project, connection) != version:
            crown(project, connection, version, "promote", reason)


def rollback(project: Project, reason: str) -> int:
    """Bring back the version that the champion replaced. Each further rollback goes one further back."""
    events = project.tables.model_events
    with project.warehouse.transaction() as connection:
        lock_registry(project, connection)
        champions: list[int] = []
        for event in connection.execute(sa.select(events).order_by(events.c.event_number)).all():
            champions = [*champions, event.model_version] if event.action == "promote" else champions[:-1]
        if len(champions) < 2:
            raise UsageError("There is no earlier champion to roll back to.")
        load(project, find(project, champions[-2]))
        crown(project, connection, champions[-2], "rollback", reason)
    return champions[-2]


def lock_registry(project: Project, connection: sa.Connection) -> int | None:
    """Make other changes to the registry wait for this transaction. Returns the champion's version."""
    owner, models = project.tables.project, project.tables.models
    connection.execute(owner.update().values(id_type=owner.c.id_type))  # a row lock that every engine has
    version: int | None = connection.scalar(sa.select(models.c.model_version).filter_by(status="champion"))
    return version


def last_event(project: Project, connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(project.tables.model_events.c.event_number))) or 0


def crown(project: Project, connection: sa.Connection, version: int, action: str, reason: str) -> None:
    models = project.tables.models
    previous = lock_registry(project, connection)
    connection.execute(models.update().where(models.c.status == "champion").values(status="retired"))
    connection.execute(models.update().where(models.c.model_version == version).values(status="champion"))
    connection.execute(
        project.tables.model_events.insert().values(
            event_number=last_event(project, connection) + 1,
            action=action,
            model_version=version,
            previous_version=previous,
            changed_at=now(),
            changed_by=who(),
            reason=reason,
        )
    )
