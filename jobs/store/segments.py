"""Each segment as a column of churn_current.

The view reads them out of churn_scores.segments, so a night writes nothing more. A column is never removed,
renamed or moved, because users' views and grants depend on it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import sqlalchemy as sa

from ..warehouse.connection import has_table
from ..warehouse.engines.generic import run_sql
from .database import Database, Transaction
from .records import Night, Segment, SegmentColumn
from .views import CURRENT, all_views

_NAME_BYTES = 63  # PostgreSQL's limit, and the shortest
_UNFIT_FOR_A_NAME = re.compile("[\x00-\x1f\U00010000-\U0010ffff]")  # MySQL takes no emoji


@dataclass(frozen=True)
class Segments:
    database: Database

    def add_columns(self) -> None:
        """Show the latest date's segments. Replacing a view waits for its readers, so only if one is new."""
        warehouse = self.database.warehouse
        shown = {column.segment for column in self.database.find(SegmentColumn)}
        if not shown.issuperset(name for (name,) in warehouse.rows(_latest_segments(self.database))):
            with (
                self.database.layout_lock(),
                self.database.transaction() as transaction,
            ):
                replace_current_view(transaction)


def replace_current_view(transaction: Transaction) -> None:
    with transaction.results.connect() as connection:
        changed = _replace_view(transaction.database, connection)
    if changed:
        transaction.delete(SegmentColumn)
        transaction.insert(*(SegmentColumn(column_name=key, segment=one) for key, one in changed.items()))


def _replace_view(database: Database, connection: sa.Connection) -> dict[str, str] | None:
    """Returns each column with its segment, if they changed."""
    warehouse, view = database.warehouse, next(view for view in all_views() if view.name == CURRENT)
    name, (columns, rest) = warehouse.qualified(CURRENT), view.split(warehouse.qualified)
    known: dict[str, str] = dict(
        connection.execute(database.select(SegmentColumn, "column_name segment")).all()
    )
    latest = sorted(connection.scalars(_latest_segments(database)))
    segments = _with_new(known, latest, columns, warehouse.dialect.unfit_in_names)
    for column, segment in segments.items():
        columns[column] = f"{warehouse.dialect.json_text('s.segments', segment)} AS {warehouse.quote(column)}"

    # PostgreSQL replaces a view in place only if the old columns keep their places.
    present: list[str] = []
    if known and has_table(connection, warehouse.schema, CURRENT):
        with run_sql(connection, f"SELECT * FROM {name} WHERE 1 = 0") as result:
            present = list(result.keys())
    ordered = sorted(columns, key=lambda column: present.index(column) if column in present else len(present))
    selected = ",\n    ".join(columns[column] for column in ordered)
    warehouse.dialect.replace_view(connection, name, f"SELECT\n    {selected}\n{rest}")
    return segments if segments != known else None


def free_name(name: str, taken: Iterable[str], prefix: str) -> str:
    """The name as every engine takes it. If that is taken it gets the prefix, and then a number too."""
    used, plain = {other.casefold() for other in taken}, _UNFIT_FOR_A_NAME.sub("_", name).strip()

    def attempt(number: int) -> str:
        start, end = prefix * (number > 0), f"_{number}" * (number > 1)
        return (start + plain).encode()[: _NAME_BYTES - len(end)].decode(errors="ignore").rstrip() + end

    return next(free for free in map(attempt, count()) if free and free.casefold() not in used)


def _with_new(
    known: dict[str, str], segments: list[str], ours: Iterable[str], unfit: re.Pattern[str]
) -> dict[str, str]:
    """Each column with its segment. One whose name only changed its case keeps its column."""
    columns = dict(known)
    for segment in segments:
        if segment not in columns.values():
            unused = {old.casefold(): column for column, old in columns.items() if old not in segments}
            free = free_name(unfit.sub("_", segment), [*ours, *columns], "segment_")
            column = unused.get(segment.casefold()) or free
            columns[column] = segment
    return columns


def _latest_segments(database: Database) -> sa.Select[str]:
    segments = database.columns(Segment)
    latest = sa.select(sa.func.max(database.columns(Night).score_date)).scalar_subquery()
    return sa.select(segments.segment).where(segments.score_date == latest).distinct()
