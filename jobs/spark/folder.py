"""A folder that the driver and Spark's workers both reach: on a disk or mount, or on an object store."""

from dataclasses import dataclass, replace
from typing import Any, Self

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem
from pyarrow import feather


@dataclass(frozen=True)
class Folder:
    """Its files are tables. A name that ends in .arrow keeps every Arrow type; any other is Parquet."""

    filesystem: Any
    path: str

    @classmethod
    def at(cls, location: object) -> Self:
        """A path, or an fsspec URL. Other processes write here too, so listings are not cached."""
        if "://" not in str(location):
            return cls(LocalFileSystem(), str(location))
        filesystem, path = fsspec.url_to_fs(str(location), use_listings_cache=False)
        return cls(filesystem, path.rstrip("/"))

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else str(self.filesystem.unstrip_protocol(self.path))

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    def made(self) -> Self:
        """An object store has no folders to make, and asking for one can create a mistyped bucket."""
        if self.is_local:
            self.filesystem.makedirs(self.path, exist_ok=True)
        return self

    def names(self) -> list[str]:
        try:
            return sorted(path.rpartition("/")[2] for path in self.filesystem.ls(self.path, detail=False))
        except FileNotFoundError:
            return []

    def schema(self, name: str) -> pa.Schema:
        return pq.read_schema(f"{self.path}/{name}", filesystem=self.filesystem)

    def read(self, name: str, columns: list[str] | None = None) -> pa.Table:
        path = f"{self.path}/{name}"
        if name.endswith(".arrow"):
            return feather.read_table(pa.BufferReader(self.filesystem.cat_file(path)), columns)
        with pq.ParquetFile(path, filesystem=self.filesystem) as file:
            return file.read(columns, use_threads=False)

    def write(self, name: str, table: pa.Table) -> None:
        path = f"{self.path}/{name}"
        if name.endswith(".arrow"):
            with self.filesystem.open(path, "wb") as sink:
                feather.write_feather(table, sink)
            return
        repetitive = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
        pq.write_table(
            table, path, filesystem=self.filesystem, use_dictionary=repetitive, write_statistics=False
        )

    def remove(self, prefix: str = "") -> None:
        """The files and folders in it whose names start so."""
        if paths := [f"{self.path}/{name}" for name in self.names() if name.startswith(prefix)]:
            self.filesystem.rm(paths, recursive=True)
