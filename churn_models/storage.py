"""A folder of plain files with a manifest of their checksums, on any file system that fsspec knows."""

import hashlib
import json
from collections.abc import Mapping
from os import PathLike

import fsspec

from .errors import BundleError

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
REMEDY = "Restore it from a backup, or use another model version."
Folder = str | PathLike[str]


def write_files(folder: Folder, files: Mapping[str, bytes]) -> None:
    """The manifest goes last, so an interrupted save is never taken for a model."""
    filesystem, root = fsspec.url_to_fs(str(folder))
    filesystem.makedirs(root, exist_ok=True)
    manifest = {"format_version": FORMAT_VERSION, "sha256": {name: _checksum(files[name]) for name in files}}
    for name, content in {**files, MANIFEST: json.dumps(manifest, indent=2).encode()}.items():
        filesystem.pipe_file(f"{root}/{name}", content)


def read_files(folder: Folder, required: tuple[str, ...]) -> dict[str, bytes]:
    filesystem, root = fsspec.url_to_fs(str(folder))

    def read(name: str) -> bytes:
        try:
            return bytes(filesystem.cat_file(f"{root}/{name}"))
        except FileNotFoundError:
            raise _refusal(folder, name, f"is missing. {REMEDY}") from None
        except OSError as error:
            raise _refusal(folder, name, f"cannot be read: {error}") from error

    content = read(MANIFEST)
    try:
        manifest = json.loads(content)
        version = int(manifest["format_version"])
        checksums = dict(manifest["sha256"]) if version <= FORMAT_VERSION else {}
    except (ValueError, KeyError, TypeError):
        raise _refusal(folder, MANIFEST, f"is damaged. {REMEDY}") from None
    if version > FORMAT_VERSION:
        raise _refusal(
            folder, MANIFEST, f"has format {version}, and this release reads {FORMAT_VERSION}. Upgrade it."
        )
    if not set(required) <= set(checksums) or not all(map(is_plain_name, checksums)):
        raise damaged_manifest(folder)
    files = {name: read(name) for name in checksums}
    for name, content in files.items():
        if _checksum(content) != checksums[name]:
            raise _refusal(folder, name, f"is damaged: its checksum does not match. {REMEDY}")
    return files


def damaged_manifest(folder: Folder) -> BundleError:
    return _refusal(folder, MANIFEST, f"is damaged: it does not list a model's files. {REMEDY}")


def _refusal(folder: Folder, name: str, problem: str) -> BundleError:
    return BundleError(f"The model file {str(folder).rstrip('/')}/{name} {problem}")


def is_plain_name(name: str) -> bool:
    return name not in ("", ".", "..", MANIFEST) and "/" not in name and "\\" not in name


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
