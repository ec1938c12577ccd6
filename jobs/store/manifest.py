"""Whole changes on a warehouse without transactions.

Each table of results is a view of a table that holds every write, each under its own id. The view shows the
writes that the manifest, churn_writes, has shown and not hidden. So one append to the manifest changes all the
tables at once.

A change commits in the state database, which keeps its manifest rows until they have arrived. To append them
twice does no harm, so the next run can finish a change without knowing how far a killed one got.
"""

import datetime as dt
import json
import secrets
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from ..errors import ChurnError
from ..warehouse.connection import Warehouse
from ..warehouse.engines.generic import run_sql
from ..warehouse.types import UtcDateTime, now
from .records import State
from .tables import WORD, Record

MANIFEST = "churn_writes"
ROWS_SUFFIX = "_rows"
# A query may read the manifest just before a change, and the rows just after it.
KEEP_HIDDEN = dt.timedelta(minutes=10)


class Write(NamedTuple):
    table_name: str
    write_id: str


class Manifest:
    def __init__(
        self, warehouse: Warehouse, state: Warehouse, tables: Mapping[type[Record], sa.Table]
    ) -> None:
        self.warehouse, self._state, self._state_table = warehouse, state, tables[State]
        metadata = sa.MetaData(schema=warehouse.schema)
        self.table = sa.Table(
            MANIFEST,
            metadata,
            sa.Column("table_name", WORD),
            sa.Column("write_id", WORD),
            sa.Column("shown", sa.Boolean()),
            sa.Column("changed_at", UtcDateTime()),
        )
        self.rows = {
            table.name: sa.Table(
                table.name + ROWS_SUFFIX,
                metadata,
                *(sa.Column(column.name, column.type) for column in table.c),
                sa.Column("write_id", WORD),
            )
            for kind, table in tables.items()
            if not kind.is_state
        }

    def create_or_upgrade(self) -> None:
        """Our tables only ever gain columns, so their records say all that a migration would."""
        warehouse, dialect = self.warehouse, self.warehouse.dialect
        with warehouse.transaction() as connection:
            present = sa.inspect(connection).get_table_names(warehouse.schema)
            if MANIFEST not in present:
                dialect.create_table(connection, self.table)
            for name, rows in self.rows.items():
                if rows.name in present:
                    self._add_columns(connection, rows)
                else:
                    dialect.create_table(connection, rows, partition_by="write_id")
                dialect.replace_view(connection, warehouse.qualified(name), self._view(name))

    def begin(self) -> tuple[str, set[Write]]:
        """Returns the change's name, and the writes that are shown. No change begun earlier can commit now."""
        name = secrets.token_hex(6)
        with self._state.transaction() as connection:
            earlier = self._locked_state(connection)
            connection.execute(self._state_table.update().values(writer=name))
        self._append(earlier.pending)

        shown, hidden = self._read()
        expired = {write for write, moment in hidden.items() if moment <= now() - KEEP_HIDDEN}
        abandoned = self._all_writes() - shown - hidden.keys() if earlier.writer else set()
        if abandoned:  # unless they are those of a change that has begun since
            with self._state.transaction() as connection:
                self._require_turn(connection, name)
        self._remove(expired | abandoned)
        return name, shown

    def commit(
        self, state: sa.Connection, name: str, *, before: set[Write], after: set[Write], written: set[Write]
    ) -> None:
        """Decided once `state` commits. `finish_pending` then makes it visible."""
        self._require_turn(state, name)
        if self._read()[0] != before:
            raise ChurnError(
                "A run with another copy of the state changed the results, so this one wrote nothing. "
                "Give every host the same state.url."
            )
        entries = [[*write, write in after] for write in sorted((before ^ after) | written)]
        pending = json.dumps(entries) if entries else None
        state.execute(self._state_table.update().values(writer=None, pending=pending))

    def finish_pending(self) -> None:
        state = self._state_table
        ((pending,),) = self._state.rows(sa.select(state.c.pending))
        if pending:
            self._append(pending)
            with self._state.transaction() as connection:
                connection.execute(state.update().where(state.c.pending == pending).values(pending=None))

    def _read(self) -> tuple[set[Write], dict[Write, dt.datetime]]:
        """The writes that are shown, and when each of the others was hidden."""
        entries = self.warehouse.rows(sa.select(self.table))
        hidden = {Write(*entry[:2]): entry.changed_at for entry in entries if not entry.shown}
        return {Write(*entry[:2]) for entry in entries} - hidden.keys(), hidden

    def _append(self, pending: str | None) -> None:
        if pending:
            import pyarrow as pa

            names, moment = self.table.c.keys(), now()
            rows = [dict(zip(names, (*entry, moment), strict=True)) for entry in json.loads(pending)]
            with self.warehouse.transaction() as connection:
                self.warehouse.write(connection, self.table, [pa.RecordBatch.from_pylist(rows)])

    def _locked_state(self, connection: sa.Connection) -> Any:
        state = self._state_table
        connection.execute(state.update().values(writer=state.c.writer))
        return connection.execute(sa.select(state)).one()

    def _require_turn(self, connection: sa.Connection, name: str) -> None:
        if self._locked_state(connection).writer != name:
            raise ChurnError(
                "Another run began to write the results, so this one wrote nothing. Run it again."
            )

    def _all_writes(self) -> set[Write]:
        return {
            Write(name, write_id)
            for name, rows in self.rows.items()
            for (write_id,) in self.warehouse.rows(sa.select(rows.c.write_id).distinct())
        }

    def _remove(self, writes: set[Write]) -> None:
        ids: dict[sa.Table, list[str]] = defaultdict(list)
        for write in sorted(writes):
            ids[self.rows[write.table_name]].append(write.write_id)
        if writes:
            ids[self.table] = [write.write_id for write in writes]  # last, so that a killed run loses none
        for table, of_table in ids.items():
            with self.warehouse.transaction() as connection:
                connection.execute(table.delete().where(table.c.write_id.in_(of_table)))

    def _view(self, name: str) -> str:
        """The manifest comes first, so an engine that takes each table's snapshot in turn has all its rows."""
        rows, qualified = self.rows[name], self.warehouse.qualified
        columns = ", ".join(self.warehouse.quote(column.name) for column in rows.c[:-1])
        return (
            f"WITH shown_writes AS (SELECT write_id FROM {qualified(MANIFEST)} WHERE table_name = '{name}'\n"
            "    GROUP BY write_id HAVING MIN(CASE WHEN shown THEN 1 ELSE 0 END) = 1)\n"
            f"SELECT {columns}\n"
            f"FROM {qualified(rows.name)} WHERE write_id IN (SELECT write_id FROM shown_writes)"
        )

    def _add_columns(self, connection: sa.Connection, rows: sa.Table) -> None:
        name = self.warehouse.qualified(rows.name)
        present = {column["name"] for column in sa.inspect(connection).get_columns(rows.name, rows.schema)}
        for column in rows.c:
            if column.name not in present:
                definition = f"{self.warehouse.quote(column.name)} {column.type.compile(connection.dialect)}"
                run_sql(connection, f"ALTER TABLE {name} ADD COLUMN {definition}")
