"""PostgreSQL: COPY in both directions, and advisory locks."""

import datetime as dt
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ...errors import UsageError
from ..locks import Lock
from .generic import Dialect, batch_rows, run_sql

if TYPE_CHECKING:
    import pyarrow as pa

    from ..connection import Warehouse

_LOCK_CLASS = 0x43485552  # "CHUR"


class AdvisoryLock(Lock):
    """Held by an open transaction of its own, so the server frees it the moment its process dies.

    Not by a session: a pooler in transaction mode shares sessions between its clients.
    """

    def _acquire(self) -> bool:
        # At this level, and with no bound parameters, the idle transaction does not delay VACUUM.
        connection = self.warehouse.engine.connect().execution_options(isolation_level="READ COMMITTED")
        schema = self.warehouse.schema or connection.scalar(sa.select(sa.func.current_schema()))
        self._key = zlib.crc32(f"{schema}.{self.name}".encode()) >> 1
        # It idles for the whole run. Keepalives free the lock if its host goes down.
        run_sql(
            connection,
            "SELECT set_config(name, value, true) FROM pg_settings JOIN (VALUES "
            "('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0'), "
            "('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10')) AS v (name, value) USING (name)",
        )
        if run_sql(connection, f"SELECT pg_try_advisory_xact_lock({_LOCK_CLASS}, {self._key})").scalar():
            self._connection = connection
            return True
        connection.close()
        return False

    def _held(self, connection: sa.Connection) -> bool:
        ours = (
            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted "
            f"AND (pid, classid, objid) = (pg_backend_pid(), {_LOCK_CLASS}, {self._key})"
        )
        try:
            return bool(run_sql(self._connection, ours).scalar())
        except sa.exc.SQLAlchemyError:
            return False

    def _release(self) -> None:
        with suppress(sa.exc.SQLAlchemyError):
            self._connection.rollback()
        self._connection.close()


def _copied_lines(copy: Any) -> Iterator[Any]:
    """As `iter(copy)`, which sets up a wait for every line and so takes five times as long."""
    from psycopg import errors, pq

    pgconn = copy.connection.pgconn
    while True:
        size, line = pgconn.get_copy_data(1)
        if size > 0:
            yield line
        elif size < 0:
            break
        elif line := copy.read():  # nothing has arrived yet, so wait
            yield line
        else:
            return
    for result in list(iter(pgconn.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise errors.error_from_result(result)


def _refuse_redshift(connection: Any, _record: object) -> None:
    if connection.info.server_version < 90000:
        raise UsageError(
            "This server says that it is PostgreSQL 8, as Redshift does. For Redshift, start the URL with redshift://."
        )


class PostgreSQL(Dialect):
    sqlglot_name = "postgres"
    keeps_comments = True
    ddl_rolls_back = True
    lock = AdvisoryLock

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        return url.set(drivername="postgresql+psycopg")

    def create_engine(self, url: sa.URL, connect_args: dict[str, Any]) -> sa.Engine:
        defaults = {"connect_timeout": 15, "application_name": "churn", "client_encoding": "utf8"}
        unset = {key: value for key, value in defaults.items() if key not in url.query}
        # A prepared statement belongs to one session, and a pooler may run the next transaction on another.
        engine = super().create_engine(url, {"prepare_threshold": None, **unset, **connect_args})
        sa.event.listen(engine, "connect", _refuse_redshift, insert=True)  # before SQLAlchemy's first query
        return engine

    def date_literal(self, day: dt.date) -> str:
        return f"DATE '{day.isoformat()}'"

    def json_text(self, column: str, key: str) -> str:
        return f"CAST({column} AS json) ->> {self.text_literal(key)}"

    def bucket(self, column: str, buckets: int) -> str:
        return f"MOD(ABS(hashtext(CAST({column} AS text))::bigint), {buckets})"

    def before_generated(self, connection: sa.Connection) -> None:
        # Compiling hundreds of aggregates takes longer than it saves. And the planner expects a few hundred
        # rows from each step, for which it may choose a join whose time is quadratic.
        run_sql(connection, "SET LOCAL jit = off; SET LOCAL enable_nestloop = off")
        # At the default of 4 MB, each step is sorted on disk.
        is_unset = "name = 'work_mem' AND source = 'default'"
        run_sql(connection, f"SELECT set_config(name, '64MB', true) FROM pg_settings WHERE {is_unset}")

    def read(self, connection: sa.Connection, sql: str, id_column: str | None) -> Iterator["pa.Table"]:
        from .postgresql_csv import CopyReader

        cursor: Any = connection.connection.cursor()
        with cursor:
            cursor.execute(
                "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3"
            )
            cursor.execute(f"SELECT * FROM ({sql}) AS described LIMIT 0")
            reader = CopyReader(cursor.description, id_column)
            size = batch_rows(len(cursor.description))
            with cursor.copy(f"COPY ({sql}) TO STDOUT (FORMAT csv)") as copy:
                lines = _copied_lines(copy)
                yield reader.parse(b"".join(itertools.islice(lines, size)))
                while chunk := b"".join(itertools.islice(lines, size)):
                    yield reader.parse(chunk)

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        from psycopg import sql

        from .postgresql_binary import as_binary, binary_types
        from .postgresql_csv import as_csv

        target = sql.Identifier(*filter(None, (table.schema, table.name)))
        cursor: Any = connection.connection.cursor()
        with cursor:
            for names, alike in itertools.groupby(batches, lambda batch: batch.schema.names):
                columns = sql.SQL(", ").join(map(sql.Identifier, names))
                cursor.execute(sql.SQL("SELECT {} FROM {} LIMIT 0").format(columns, target))
                types = binary_types(cursor.description)
                form = sql.SQL("binary" if types else "csv")
                with cursor.copy(
                    sql.SQL("COPY {} ({}) FROM STDIN (FORMAT {})").format(target, columns, form)
                ) as copy:
                    for chunk in as_binary(alike, types) if types else map(as_csv, alike):
                        copy.write(chunk)

    def set_bi_rights(
        self, warehouse: "Warehouse", connection: sa.Connection, readable: dict[str, bool]
    ) -> None:
        """Only in a schema that deploy/roles.sql has opened to churn_bi. Other roles' grants are left alone."""
        opened = sa.text(
            "SELECT nspname FROM pg_namespace, aclexplode(nspacl) WHERE grantee = to_regrole('churn_bi') "
            "AND nspname = COALESCE(:schema, current_schema())"
        )
        if schema := connection.scalar(opened, {"schema": warehouse.schema}):
            # An earlier roles.sql gave it every table that the job would ever create.
            defaults = f"ALTER DEFAULT PRIVILEGES IN SCHEMA {warehouse.quote(schema)}"
            run_sql(connection, f"{defaults} REVOKE SELECT ON TABLES FROM churn_bi")
            for name, allowed in readable.items():
                change = "GRANT SELECT ON {} TO churn_bi" if allowed else "REVOKE SELECT ON {} FROM churn_bi"
                run_sql(connection, change.format(warehouse.qualified(name)))

    def after_load(self, connection: sa.Connection, table: str) -> None:
        run_sql(connection, f"ANALYZE {table}")  # or the first query on it is planned without statistics

    def after_publish(self, warehouse: "Warehouse", tables: Sequence[sa.Table]) -> None:
        # Until the new date is in the statistics, the planner expects one row and joins by nested loops.
        with warehouse.transaction() as connection:
            for table in tables:
                run_sql(connection, f"ANALYZE (SKIP_LOCKED) {warehouse.qualified(table.name)} (score_date)")
