"""A warehouse: transactions, and rows in and out as Arrow."""

import datetime as dt
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ..errors import UsageError, blame_state, explain_database_error, keep_secret, keep_secrets
from .engines import dialect_for
from .engines.generic import quoted
from .locks import Lock
from .queries import Query

if TYPE_CHECKING:
    import pyarrow as pa

DEFAULT_STATE_URL = "sqlite:///state.db"  # where the warehouse has no transactions


class Warehouse:
    """A relative file name starts at `folder`. A missing file is an error, unless `create` is set.

    `state` is the database for locks and the project's state. `section` names the settings that gave the URL.
    """

    def __init__(
        self,
        url: str,
        *,
        folder: Path,
        schema: str | None = None,
        connect_args: Mapping[str, Any] | None = None,
        create: bool = False,
        state: "Warehouse | None" = None,
        section: str = "warehouse",
    ) -> None:
        parsed = _parse(url, section)
        keep_secrets(connect_args or {})
        self.dialect = dialect_for(parsed.get_backend_name())
        self.url = self.dialect.resolve(parsed, folder=folder, schema=schema, create=create)
        self.schema = schema or self.dialect.default_schema(self.url)
        self.label = self.url.set(query={}).render_as_string(hide_password=True)
        try:
            self.engine = self.dialect.create_engine(self.url, dict(connect_args or {}))
        except (ImportError, sa.exc.NoSuchModuleError):
            raise UsageError(
                f"No driver for {parsed.drivername!r} is installed. Check {section}.url, "
                f"or {self.dialect.driver_remedy}."
            ) from None
        self.default_state = self
        if not self.dialect.has_transactions:
            if section == "state":
                raise UsageError(
                    f"state.url needs transactions, which {parsed.get_backend_name()} lacks. "
                    "Use PostgreSQL, MySQL or a SQLite file."
                )
            self.default_state = Warehouse(DEFAULT_STATE_URL, folder=folder, create=True, section="state")
        is_default = state and (state.url, state.schema) == (
            self.default_state.url,
            self.default_state.schema,
        )
        self.state = state if state and not is_default else self.default_state
        if section == "state":
            sa.event.listen(
                self.engine, "handle_error", lambda failure: blame_state(failure.original_exception)
            )

    def transaction(self) -> AbstractContextManager[sa.Connection]:
        """A connection for writing, committed if the block ends without an error."""
        return self.engine.execution_options(churn_writing=True).begin()

    def rows(self, statement: sa.Executable) -> Sequence[Any]:
        with self.engine.connect() as connection:
            return connection.execute(statement).all()

    def stream(
        self, query: Query, *, id_column: str | None = None, **dates: dt.date
    ) -> Generator["pa.Table", None, None]:
        """Run a user's query once. There is always a first batch, empty if there are no rows.

        Types may differ from batch to batch. The id column is read exactly, even if it is NUMERIC.
        """
        sql = query.render(self.dialect, **dates)
        with self.engine.connect() as connection:
            try:
                if query.is_generated:
                    self.dialect.before_generated(connection)
                yield from self.dialect.read(connection, sql, id_column)
            except Exception as error:
                if explained := explain_database_error(error, query.name):
                    raise explained from error
                raise

    def stream_select(self, statement: sa.Select[*tuple[Any, ...]]) -> Iterator["pa.Table"]:
        """Stream a query on our own tables."""
        sql = str(statement.compile(self.engine, compile_kwargs={"literal_binds": True}))
        with self.engine.connect() as connection:
            yield from self.dialect.read(connection, sql, "customer_id")

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        """Bulk load batches, whose columns are named as the table's, inside the connection's transaction."""
        self.dialect.write(connection, table, (batch for batch in batches if batch.num_rows))

    def lock(self, name: str, *, wait_seconds: float = 1) -> Lock:
        """The lock of one job, shared by every host. Entering it raises LockHeld if it is taken."""
        return self.dialect.lock(self, name, wait_seconds)

    def quote(self, name: str) -> str:
        return quoted(self.engine.dialect, name)

    def qualified(self, name: str) -> str:
        return (f"{self.quote(self.schema)}." if self.schema else "") + self.quote(name)

    def keep_no_idle_connections(self) -> None:
        """An idle connection to a DuckDB file would block every other process, our own jobs included."""
        for place in {self, self.state}:
            sa.event.listen(place.engine, "checkin", lambda _, pooled: pooled.close())

    def close(self) -> None:
        for place in {self, self.state, self.default_state}:
            place.engine.dispose()


def ensure_schema(connection: sa.Connection, schema: str | None) -> None:
    """Looks first, since even IF NOT EXISTS needs the right to create schemas."""
    if schema and not sa.inspect(connection).has_schema(schema):
        connection.execute(sa.schema.CreateSchema(schema, if_not_exists=True))


def has_table(connection: sa.Connection, schema: str | None, name: str) -> bool:
    inspector = sa.inspect(connection)
    return (not schema or inspector.has_schema(schema)) and inspector.has_table(name, schema)


def _parse(url: str, section: str) -> sa.URL:
    try:
        parsed = sa.make_url(url.replace("postgres://", "postgresql://", 1))
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or "@" in (parsed.host or ""):
        raise UsageError(
            f"The {section} URL cannot be read. Write it like postgresql://user:password@host/database or "
            "sqlite:///warehouse.db, with any @ in the password as %40."
        )
    if parsed.password not in (parsed.username, parsed.database):  # masking churn:churn would reveal it
        keep_secret(parsed.password)
    keep_secrets(parsed.query)
    return parsed
