"""Each model version's folder in model.store."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from churn_models.errors import BundleError

from ..errors import ChurnError, UsageError
from .records import Model

if TYPE_CHECKING:
    from churn_models.bundle import Bundle


@dataclass(frozen=True)
class ModelFiles:
    root: str  # a folder, or an fsspec URI

    def folder(self, location: str) -> str:
        return f"{self.root.rstrip('/')}/{location}"

    def checksum(self, location: str) -> str:
        from churn_models.storage import MANIFEST

        with self._reaching(location) as (filesystem, path):
            return hashlib.sha256(filesystem.cat_file(f"{path}/{MANIFEST}")).hexdigest()

    def load(self, model: Model) -> "Bundle":
        from churn_models.bundle import Bundle

        folder = self.folder(model.location)
        with self._reaching(model.location) as (filesystem, path):
            filesystem.info(path)  # a whole folder is missing when a mount or the working folder is wrong
            bundle = Bundle.load(folder)
        if self.checksum(model.location) != model.checksum:
            raise UsageError(
                f"{folder}/manifest.json is not the one registered as version {model.model_version}. "
                "Restore the folder from a backup, or use another version."
            )
        return bundle

    def require_writable(self) -> None:
        with self._reaching("") as (filesystem, path):
            probe = f"{path.rstrip('/')}/.probe-{secrets.token_hex(6)}"
            filesystem.makedirs(path, exist_ok=True)
            filesystem.pipe_file(probe, b"")
            filesystem.rm_file(probe)

    @contextmanager
    def _reaching(self, location: str) -> Iterator[tuple[Any, str]]:
        """A folder's file system and path. A store that does not answer is a transient failure."""
        import fsspec

        try:
            yield fsspec.url_to_fs(self.folder(location))
        except ImportError as error:
            raise UsageError(f"model.store needs a package that is not installed: {error}") from None
        except (OSError, BundleError) as error:
            cause = error.__cause__ if isinstance(error, BundleError) else error
            if not isinstance(cause, OSError) or isinstance(cause, PermissionError):
                raise
            raise ChurnError(
                f"The model store cannot be reached at {self.folder(location)} ({type(cause).__name__}). Check "
                "that it is up or mounted, and that model.store names the same place from every folder and host. "
                "If the champion's files are really gone, run `churn retrain --champion-lost`."
            ) from error
