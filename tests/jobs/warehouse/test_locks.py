import datetime as dt
import sqlite3

import pytest
import sqlalchemy as sa

from churn_jobs.errors import ChurnError, LockHeld
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.locks import Lease
from tests.support import servers
from tests.support.waiting import wait_for
from tests.support.warehouses import run


@pytest.fixture(scope="module")
def pgbouncer(postgresql):
    server = servers.PgBouncer(postgresql)
    yield server
    server.remove()


@pytest.fixture
def connect(tmp_path):
    opened = []

    def connect(url, **connect_args):
        opened.append(Warehouse(url, folder=tmp_path, create=True, connect_args=connect_args))
        return opened[-1]

    yield connect
    for warehouse in opened:
        warehouse.close()


def confirm(lock):
    with lock.warehouse.transaction() as connection:
        lock.confirm(connection)


class UncountingConnection(sqlite3.Connection):
    """A driver that gives -1 for every row count, as the DB-API allows."""

    class Cursor(sqlite3.Cursor):
        rowcount = -1

    def cursor(self):
        return super().cursor(self.Cursor)


def test_a_lease_needs_no_row_count(connect, new_url):
    warehouse = connect(new_url("sqlite"), factory=UncountingConnection)
    with Lease(warehouse, "score", 0) as lease:
        with pytest.raises(LockHeld), Lease(warehouse, "score", 0):
            pass
        confirm(lease)
        with warehouse.transaction() as connection:
            connection.execute(sa.text("UPDATE churn_leases SET holder = 'another run'"))
        with pytest.raises(ChurnError, match="lost the score lock"):
            confirm(lease)


@pytest.fixture
def snapshot_isolated(mariadb):
    url = mariadb.new_database()
    return url + "?init_command=SET+innodb_snapshot_isolation%3DON"


def test_the_heartbeat_does_not_abort_its_own_run(connect, snapshot_isolated, monkeypatch):
    monkeypatch.setattr(Lease, "duration", dt.timedelta(seconds=0.4))
    warehouse, expiry = connect(snapshot_isolated), sa.text("SELECT expires_at FROM churn_leases")
    with warehouse.lock("score") as lock, warehouse.transaction() as publishing:
        first = publishing.scalar(expiry)
        wait_for(lambda: warehouse.rows(expiry)[0][0] > first)
        lock.confirm(publishing)
        assert publishing.scalar(expiry) > first


def test_a_lease_taken_during_a_transaction_is_seen_to_be_lost(connect, snapshot_isolated):
    warehouse = connect(snapshot_isolated)
    with warehouse.lock("score") as lock, warehouse.transaction() as publishing:
        publishing.execute(sa.text("SELECT * FROM churn_leases"))
        run(snapshot_isolated, "UPDATE churn_leases SET holder = 'another run'")
        with pytest.raises(ChurnError, match="lost the score lock"):
            lock.confirm(publishing)


def test_behind_a_pooler_the_lock_has_one_holder_and_is_freed(connect, pgbouncer):
    url = pgbouncer.new_database()
    first, second = connect(url), connect(url)
    with first.lock("score") as lock:
        with pytest.raises(LockHeld), second.lock("score", wait_seconds=0):
            pass
        confirm(lock)
    assert run(url, "SELECT * FROM pg_locks WHERE locktype = 'advisory'") == []


def test_behind_a_pooler_a_lost_lock_is_noticed(connect, pgbouncer, postgresql):
    url = pgbouncer.new_database()
    with connect(url).lock("score") as lock:
        run(
            postgresql.url(sa.make_url(url).database),
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks JOIN pg_database ON oid = database "
            "WHERE locktype = 'advisory' AND datname = current_database()",
        )
        with pytest.raises(ChurnError, match="lost the score lock"):
            confirm(lock)


def test_behind_a_pooler_a_repeated_statement_works_on_any_session(connect, pgbouncer):
    url = pgbouncer.new_database()
    for warehouse in (connect(url), connect(url)):
        with warehouse.transaction() as connection:
            assert [connection.scalar(sa.select(sa.literal(n))) for n in range(10)] == list(range(10))


def test_the_lock_outlasts_the_servers_timeout_and_does_not_hold_back_vacuum(connect, postgresql):
    url = postgresql.new_database()
    for setting in (
        "idle_in_transaction_session_timeout = 500",
        "default_transaction_isolation = serializable",
    ):
        postgresql.execute(f"ALTER DATABASE {sa.make_url(url).database} SET {setting}")
    holder = (
        "SELECT backend_xmin FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE locktype = 'advisory' "
        "AND datname = current_database()"
    )
    with connect(url).lock("score") as lock:
        run(url, "SELECT pg_sleep(0.7)")
        assert run(url, holder) == [{"backend_xmin": None}]
        confirm(lock)
