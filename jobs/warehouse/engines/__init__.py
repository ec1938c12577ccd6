"""One short module per engine, holding only what differs from the generic dialect."""

from .duckdb import DuckDB
from .generic import Dialect
from .mysql import MySQL
from .postgresql import PostgreSQL
from .snowflake import Snowflake
from .sqlite import SQLite

__all__ = ["Dialect", "dialect_for"]

_DIALECTS: dict[str, type[Dialect]] = {
    "duckdb": DuckDB,
    "mariadb": MySQL,
    "mysql": MySQL,
    "postgresql": PostgreSQL,
    "snowflake": Snowflake,
    "sqlite": SQLite,
}


def dialect_for(backend: str) -> Dialect:
    return _DIALECTS.get(backend, Dialect)()
