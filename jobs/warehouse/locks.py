"""One run of a job at a time, across hosts. Each engine names the kind of lock that it supports."""

import datetime as dt
import threading
import time
import uuid
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import TYPE_CHECKING, Self

import sqlalchemy as sa

from ..errors import ChurnError, LockHeld
from .types import UtcDateTime, now

if TYPE_CHECKING:
    from .connection import Warehouse

LEASES_TABLE = "churn_leases"


class Lock(ABC):
    def __init__(self, warehouse: "Warehouse", name: str, wait_seconds: float) -> None:
        self.warehouse, self.name, self.wait_seconds = warehouse, name, wait_seconds

    def __enter__(self) -> Self:
        deadline = time.monotonic() + self.wait_seconds
        while not self._acquire():
            if time.monotonic() >= deadline:
                raise LockHeld(
                    f"Another {self.name} run holds the lock. Wait for it; `churn status` shows it."
                )
            time.sleep(0.2)
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def confirm(self, connection: sa.Connection) -> None:
        """Call last in a transaction that must not commit once the lock is lost."""
        if not self._held(connection):
            raise ChurnError(f"This run lost the {self.name} lock, so it wrote nothing. Run it again.")

    @abstractmethod
    def _acquire(self) -> bool: ...

    @abstractmethod
    def _held(self, connection: sa.Connection) -> bool: ...

    @abstractmethod
    def _release(self) -> None: ...


class FileLock(Lock):
    """For a warehouse that is a file. The operating system frees the lock when its process dies."""

    def _acquire(self) -> bool:
        import filelock

        self._file = filelock.FileLock(f"{self.warehouse.url.database}.{self.name}.lock", blocking=False)
        with suppress(filelock.Timeout):
            self._file.acquire()
        return self._file.is_locked

    def _held(self, connection: sa.Connection) -> bool:
        return self._file.is_locked

    def _release(self) -> None:
        self._file.release()


class Lease(Lock):
    """For any warehouse: a row that its holder keeps renewing, and that others may take once it expires."""

    duration = dt.timedelta(seconds=60)

    def __init__(self, warehouse: "Warehouse", name: str, wait_seconds: float) -> None:
        super().__init__(warehouse, name, wait_seconds)
        self._holder = uuid.uuid4().hex
        self._released = threading.Event()
        # Not in the migrations, which themselves run under a lease.
        self._table = sa.Table(
            LEASES_TABLE,
            sa.MetaData(schema=warehouse.schema),
            sa.Column("name", sa.String(40), primary_key=True),
            sa.Column("holder", sa.String(32), nullable=False),
            sa.Column("expires_at", UtcDateTime, nullable=False),
        )

    def _acquire(self) -> bool:
        self._create_row()
        with self.warehouse.transaction() as connection:
            taken = self._claim(connection, self._table.c.expires_at <= now())
        if taken:
            threading.Thread(target=self._renew_until_released, daemon=True).start()
        return taken

    def _create_row(self) -> None:
        leases = self._table
        with suppress(sa.exc.IntegrityError), self.warehouse.transaction() as connection:
            if not sa.inspect(connection).has_table(leases.name, schema=leases.schema):
                connection.execute(sa.schema.CreateTable(leases, if_not_exists=True))
            if not connection.execute(sa.select(leases.c.name).where(leases.c.name == self.name)).first():
                expired = now() - self.duration
                connection.execute(leases.insert().values(name=self.name, holder="", expires_at=expired))

    def _claim(self, connection: sa.Connection, allowed: sa.ColumnElement[bool]) -> bool:
        """Reads the holder back, since some drivers give a row count of -1 for every update."""
        leases = self._table
        claim = leases.update().filter_by(name=self.name).where(allowed)
        connection.execute(claim.values(holder=self._holder, expires_at=now() + self.duration))
        return bool(connection.scalar(sa.select(leases.c.holder).filter_by(name=self.name)) == self._holder)

    def _renew_until_released(self) -> None:
        while not self._released.wait(self.duration.total_seconds() / 4):
            with suppress(sa.exc.DBAPIError), self.warehouse.transaction() as connection:
                self._held(connection)

    def _held(self, connection: sa.Connection) -> bool:
        """Also renews it, so that nobody can take it before this transaction ends."""
        return self._claim(connection, self._table.c.holder == self._holder)

    def _release(self) -> None:
        self._released.set()
        mine = self._table.update().filter_by(name=self.name, holder=self._holder)
        with suppress(sa.exc.DBAPIError), self.warehouse.transaction() as connection:
            # With no holder, a renewal that is already under way cannot take it again.
            connection.execute(mine.values(holder="", expires_at=now() - self.duration))
