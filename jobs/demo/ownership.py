"""The demo replaces an earlier demo, and nothing else."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from ..errors import UsageError
from ..settings import SETTINGS_FILE
from ..store.schema import NoTables, drop_tables, open_tables
from ..warehouse.connection import Warehouse
from ..warehouse.user_tables import TableName

NAME = "Demo (simulated data)"
HEADING = (
    "# Made by `churn demo`, which starts this project afresh when it runs again. The data is simulated.\n"
)


def table_name(name: str) -> TableName:
    return TableName(None, f"demo_{name}")


def refuse_foreign_folder(folder: Path, file: str = SETTINGS_FILE, heading: str = HEADING) -> None:
    """The folder is ours if its `file` starts with the `heading`."""
    marked = folder / file
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (marked.is_file() and marked.read_bytes().startswith(heading.strip().encode())):
        raise UsageError(f"{folder} holds files that the demo did not make. Name a new or empty folder.")


def clear_earlier_demo(folder: Path, warehouse: Warehouse, tables: Mapping[str, list[str]]) -> None:
    """`tables` has the columns of each. Nothing is removed unless all of it is the demo's own."""
    with warehouse.engine.connect() as connection:
        for name, columns in tables.items():
            if (table := table_name(name)).exists(connection) and columns != [
                column["name"] for column in sa.inspect(connection).get_columns(table.name)
            ]:
                raise UsageError(
                    f"{warehouse.label} has a table {table} that is not the demo's. Give another --url."
                )
    with suppress(NoTables):
        drop_tables(open_tables(warehouse, NAME))  # another project's tables are refused here
    shutil.rmtree(folder / "models", ignore_errors=True)
    if not (folder / SETTINGS_FILE).exists():  # so that a demo stopped from here on can run again
        (folder / SETTINGS_FILE).write_text(HEADING, "utf-8")
