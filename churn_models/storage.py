"""A folder of plain files with a manifest of their checksums, on any file system that fsspec knows."""

import hashlib
import json
from collections.abc import Mapping
from os import PathLike

import fsspec

from .errors import BundleError

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
REMEDY = "Restore it from a backup, or use another model version."
NOT_A_MODEL = f"is damaged: it does not list a model's files. {REMEDY}"
Folder = str | PathLike[str]


def write_files(folder: Folder, files: Mapping[str, bytes]) -> None:
    """The manifest goes last, so an interrupted save is never taken for a model."""
    filesystem, root = fsspec.url_to_fs(str(folder))
    filesystem.makedirs(root, exist_ok=True)
    manifest = {"format_version": FORMAT_VERSION, "sha256": {name: _checksum(files[name]) for name in files}}
    for name, content in {**files, MANIFEST: json.dumps(manifest, indent=2).encode()}.items():
        filesystem.pipe_file(f"{root}/{name}", content)


class SavedFiles(dict[str, bytes]):
    """A folder's files by name, each checked against the manifest."""

    def __init__(self, folder: Folder) -> None:
        self.folder = str(folder)
        self.filesystem, self.root = fsspec.url_to_fs(self.folder)
        content = self._read(MANIFEST)
        try:
            manifest = json.loads(content)
            version = int(manifest["format_version"])
            checksums = dict(manifest["sha256"]) if version <= FORMAT_VERSION else {}
        except (ValueError, KeyError, TypeError):
            raise self._refusal(MANIFEST, f"is damaged. {REMEDY}") from None
        if version > FORMAT_VERSION:
            raise self._refusal(
                MANIFEST, f"has format {version}, and this release reads {FORMAT_VERSION}. Upgrade it."
            )
        if not all(map(is_plain_name, checksums)):
            raise self._refusal(MANIFEST, NOT_A_MODEL)
        super().__init__({name: self._read(name) for name in checksums})
        for name, content in self.items():
            if _checksum(content) != checksums[name]:
                raise self._refusal(name, f"is damaged: its checksum does not match. {REMEDY}")

    def __missing__(self, name: str) -> bytes:
        raise self._refusal(MANIFEST, NOT_A_MODEL)

    def _read(self, name: str) -> bytes:
        try:
            return bytes(self.filesystem.cat_file(f"{self.root}/{name}"))
        except FileNotFoundError:
            raise self._refusal(name, f"is missing. {REMEDY}") from None
        except OSError as error:
            raise self._refusal(name, f"cannot be read: {error}") from error

    def _refusal(self, name: str, problem: str) -> BundleError:
        return BundleError(f"The model file {self.folder.rstrip('/')}/{name} {problem}")


def is_plain_name(name: str) -> bool:
    return name not in ("", ".", "..", MANIFEST) and "/" not in name and "\\" not in name


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
