"""MariaDB and MySQL. Reading, writing and locking are all the generic path."""

from pathlib import Path

import sqlalchemy as sa

from .generic import Dialect, run_sql


class MySQL(Dialect):
    sqlglot_name = "mysql"
    driver_remedy = "install this package's `mysql` extra"
    # A publish must see the lease as its heartbeat left it. At REPEATABLE READ it would see an older one, and
    # innodb_snapshot_isolation would abort it.
    isolation_level = "READ COMMITTED"

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        return url if "+" in url.drivername else url.set(drivername=f"{url.drivername}+pymysql")

    def bucket(self, column: str, buckets: int) -> str:
        return f"MOD(CRC32({column}), {buckets})"

    def swap_tables(self, connection: sa.Connection, target: str, incoming: str, outgoing: str) -> None:
        run_sql(connection, f"RENAME TABLE {target} TO {outgoing}, {incoming} TO {target}")
