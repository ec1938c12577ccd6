"""MariaDB and MySQL."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from .generic import Dialect, insert_into, run_sql

if TYPE_CHECKING:
    import pyarrow as pa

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
        limits = (
            f"{name} = CAST(GREATEST(@@{name}, {least}) AS UNSIGNED)" for name, least in _LEAST_BYTES.items()
        )
        run_sql(connection, "SET " + ", ".join(limits))

    def bucket(self, column: str, buckets: int) -> str:
        return f"MOD(CRC32({column}), {buckets})"

    def write(self, connection: sa.Connection, table: sa.Table, batches: Iterable["pa.RecordBatch"]) -> None:
        """Not by LOAD DATA LOCAL: MySQL has it off, and a client that allows it lets the server ask for any file."""
        from .values import value_lists

        server = (
            run_sql(connection, "SELECT @@sql_mode AS modes, @@max_allowed_packet AS packet").mappings().one()
        )
        escapes, most_bytes = "NO_BACKSLASH_ESCAPES" not in server["modes"], min(server["packet"] // 2, 2**19)
        for batch in batches:
            insert = insert_into(connection, table, batch.schema.names)
            for values in value_lists(batch, most_bytes=most_bytes, backslash_escapes=escapes):
                run_sql(connection, f"{insert} VALUES {values}")

    def swap_tables(self, connection: sa.Connection, target: str, incoming: str, outgoing: str) -> None:
        run_sql(connection, f"RENAME TABLE {target} TO {outgoing}, {incoming} TO {target}")
