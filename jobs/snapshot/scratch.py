"""A temporary DuckDB, which sorts and joins a whole snapshot in bounded memory."""

import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ..spark.folder import Folder

BATCH_ROWS = 10_000  # few enough to fit the socket, so the warehouse loads one while the next is made
_names = (f"relation_{number}" for number in itertools.count())


@dataclass(frozen=True)
class Relation:
    """Rows, as a query that runs when they are asked for. A step takes relations, and returns new ones."""

    scratch: "Scratch"
    sql: str
    parameters: dict[str, object]

    def rows(self) -> list[tuple[Any, ...]]:
        return self._run(self.sql).fetchall()

    def row(self) -> tuple[Any, ...]:
        return self.rows()[0]

    def count(self) -> int:
        return int(self._run(f"SELECT count(*) FROM ({self.sql})").fetchall()[0][0])

    def arrow(self) -> pa.Table:
        return self._run(self.sql).to_arrow_table()

    def batches(self, rows: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
        yield from self._run(self.sql).to_arrow_reader(rows)

    def stored(self) -> "Relation":
        """The same rows, computed once."""
        self.scratch.database.execute(f"CREATE TABLE {(name := next(_names))} AS {self.sql}", self.parameters)
        return self.scratch.query(f"FROM {name}")

    def _run(self, sql: str) -> duckdb.DuckDBPyRelation:
        return self.scratch.database.sql(
            sql, params=self.parameters
        )  # `execute` would hold every row in memory


@dataclass(frozen=True)
class Scratch:
    database: duckdb.DuckDBPyConnection

    def query(self, sql: str, /, **inputs: object) -> Relation:
        """In `sql`, a relation is a table of its keyword's name, and any other input is a $parameter."""
        relations = {name: value for name, value in inputs.items() if isinstance(value, Relation)}
        parameters = {name: inputs[name] for name in re.findall(r"\$(\w+)", sql)}
        for relation in relations.values():
            parameters = relation.parameters | parameters
        named = ", ".join(
            f"{name} AS NOT MATERIALIZED ({relation.sql})" for name, relation in relations.items()
        )
        return Relation(self, f"WITH {named} FROM ({sql}\n)" if named else sql, parameters)

    def parquet(self, folder: Folder, files: Iterable[str]) -> Relation:
        if not (folder.is_local or self.database.list_filesystems()):
            self.database.register_filesystem(folder.filesystem)
        self.database.read_parquet([str(folder / file) for file in files]).create_view(name := next(_names))
        return self.query(f"FROM {name}")

    def table(self, batches: Iterable[pa.Table]) -> Relation:
        """There must be a first batch, and all must have its types."""
        name = next(_names)
        for number, batch in enumerate(batches):
            rows = self.database.from_arrow(batch)
            (rows.insert_into if number else rows.create)(name)
        return self.query(f"FROM {name}")


@contextmanager
def open_scratch(parent: Path) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        settings: dict[str, Any] = {
            "memory_limit": "1GB",
            "threads": 2,  # each needs its share of that memory
            "temp_directory": f"{folder}/spill",
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(f"{folder}/scratch.duckdb", config=settings) as database:
            database.execute("SET enable_progress_bar = false")
            yield Scratch(database)
