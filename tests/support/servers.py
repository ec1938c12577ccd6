"""Throwaway PostgreSQL, PgBouncer and MariaDB servers on loopback, from the machine's own packages."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa


def unavailable(what):
    """CI must have everything. Elsewhere, a missing program only skips its tests."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    first_query = "SELECT 1"

    def __init__(self, program):
        self.folder = Path(tempfile.mkdtemp(prefix="churn-test-server-"))
        self.port = free_port()
        self.program = program
        self.user = "nobody" if os.geteuid() == 0 else None  # neither server runs as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.initialise()
        self.start()

    def run(self, *command):
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        with (self.folder / "server.log").open("a") as log:
            self.process = subprocess.Popen(
                self.command(), user=self.user, cwd=self.folder, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return self.execute(self.first_query)
            except sa.exc.DBAPIError:
                time.sleep(0.1)
        self.process.kill()
        raise RuntimeError((self.folder / "server.log").read_text())

    def execute(self, sql):
        engine = sa.create_engine(
            self.url(self.admin_database), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
        )
        with engine.connect() as connection:
            connection.exec_driver_sql(sql)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)


class PostgreSQL(Server):
    admin_database = "postgres"
    password = "s3cret-of-the-test"
    stop_signal = 3  # SIGQUIT: an immediate shutdown, as in a crash

    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres")) or [shutil.which("postgres")]
        super().__init__(found[-1] or unavailable("PostgreSQL"))

    def initialise(self):
        (self.folder / "password").write_text(self.password)
        initdb = Path(self.program).with_name("initdb")
        options = "-D data -U churn --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        self.run(initdb, *options.split())

    def command(self):
        return [
            self.program,
            "-D",
            "data",
            "-p",
            str(self.port),
            "-h",
            "127.0.0.1",
            "-k",
            self.folder,
            "-N",
            "300",
        ]

    def url(self, database):
        return f"postgresql+psycopg://churn:{self.password}@127.0.0.1:{self.port}/{database}"


class PgBouncer(Server):
    """In transaction mode, in front of a PostgreSQL server."""

    admin_database = "postgres"
    stop_signal = 9

    def __init__(self, behind):
        self.behind = behind
        super().__init__(
            shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or unavailable("PgBouncer")
        )

    def initialise(self):
        (self.folder / "users").write_text(f'"churn" "{self.behind.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.behind.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
        )

    def command(self):
        return [self.program, "pgbouncer.ini"]

    def url(self, database):
        return self.behind.url(database).replace(f":{self.behind.port}/", f":{self.port}/")


class MariaDB(Server):
    admin_database = "mysql"
    stop_signal = 9

    def __init__(self):
        super().__init__(
            shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin") or unavailable("MariaDB")
        )

    def initialise(self):
        # A server that starts deletes the temporary tables in its tmpdir, even those of another server.
        self.options = ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
        self.run(
            "mariadb-install-db", *self.options, "--auth-root-authentication-method=normal", "--skip-test-db"
        )

    def command(self):
        listening = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder}/socket"]
        as_since_11_6 = ["--character-set-server=utf8mb4", "--loose-innodb-snapshot-isolation=ON"]
        return [self.program, *self.options, *listening, *as_since_11_6]

    def url(self, database):
        return f"mariadb+pymysql://root@127.0.0.1:{self.port}/{database}"
