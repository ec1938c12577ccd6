"""MariaDB and MySQL. Reading, writing and locking are all the generic path."""

from pathlib import Path

import sqlalchemy as sa

from .generic import Dialect, run_sql

# At the defaults of 16 MB and 2 MB, each step of a generated query goes to disk.
_LEAST_BYTES = {"tmp_table_size": 2**28, "max_heap_table_size": 2**28, "sort_buffer_size": 2**26}
# The usual collations take "a", "A" and "a " for one. MariaDB runs the first comment, and MySQL the second.
_EXACT = "/*M! COLLATE utf8mb4_nopad_bin */ /*!80017 COLLATE utf8mb4_0900_bin */"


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
    # A subquery gets no index on text of over 1,000 bytes. LEFT keeps a narrow column narrow, as CAST does not.
    as_text = text_key = f"(LEFT(CONVERT({{0}} USING utf8mb4), 240) {_EXACT})"
    longest_key = 239  # so that no key equals one that was cut

    def resolve(self, url: sa.URL, *, folder: Path, schema: str | None, create: bool) -> sa.URL:
        return url if "+" in url.drivername else url.set(drivername=f"{url.drivername}+pymysql")

    def before_generated(self, connection: sa.Connection) -> None:
        limits = (f"{name} = GREATEST(@@{name}, {least})" for name, least in _LEAST_BYTES.items())
        run_sql(connection, "SET " + ", ".join(limits))

    def bucket(self, column: str, buckets: int) -> str:
        return f"MOD(CRC32({column}), {buckets})"

    def swap_tables(self, connection: sa.Connection, target: str, incoming: str, outgoing: str) -> None:
        run_sql(connection, f"RENAME TABLE {target} TO {outgoing}, {incoming} TO {target}")
