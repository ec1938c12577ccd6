"""MariaDB and MySQL. Reading, writing and locking are all the generic path."""

from pathlib import Path

import sqlalchemy as sa

from .generic import Dialect, run_sql

_STEP_BYTES = 256 * 2**20


class MySQL(Dialect):
    sqlglot_name = "mysql"
    driver_remedy = "install this package's `mysql` extra"
    # A publish must see the lease as its heartbeat left it. At REPEATABLE READ it would see an older one, and
    # innodb_snapshot_isolation would abort it.
    isolation_level = "READ COMMITTED"

    yyyymmdd_as_date = "STR_TO_DATE(CAST({0} AS SIGNED), '%Y%m%d')"
    day_number = "DATEDIFF({0}, '1970-01-01')"
    from_day_number = "(DATE '1970-01-01' + INTERVAL ({0}) DAY)"
    as_float = "CAST({0} AS DOUBLE)"
    # A subquery gets no index on text of over 1,000 bytes, and the usual collations take "a" and "A" for one.
    as_text = text_key = "(CAST({0} AS CHAR(240) CHARACTER SET utf8mb4) COLLATE utf8mb4_bin)"

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        return url if "+" in url.drivername else url.set(drivername=f"{url.drivername}+pymysql")

    def before_generated(self, connection: sa.Connection) -> None:
        # At the default of 16 MB, each step of the query goes to disk.
        limits = ("tmp_table_size", "max_heap_table_size")
        run_sql(
            connection, "SET " + ", ".join(f"{name} = GREATEST(@@{name}, {_STEP_BYTES})" for name in limits)
        )

    def bucket(self, column: str, buckets: int) -> str:
        return f"MOD(CRC32({column}), {buckets})"

    def swap_tables(self, connection: sa.Connection, target: str, incoming: str, outgoing: str) -> None:
        run_sql(connection, f"RENAME TABLE {target} TO {outgoing}, {incoming} TO {target}")
