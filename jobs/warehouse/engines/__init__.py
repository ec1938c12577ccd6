"""One short module per engine, holding only what differs from the generic dialect."""

from ...errors import UsageError
from .bigquery import BigQuery
from .databricks import Databricks
from .duckdb import DuckDB
from .generic import Dialect
from .mysql import MySQL
from .postgresql import PostgreSQL
from .redshift import Redshift
from .snowflake import Snowflake
from .sqlite import SQLite
from .trino import Trino

__all__ = ["Dialect", "dialect_for"]

_DIALECTS: dict[str, type[Dialect]] = {
    "bigquery": BigQuery,
    "databricks": Databricks,
    "duckdb": DuckDB,
    "mariadb": MySQL,
    "mysql": MySQL,
    "postgresql": PostgreSQL,
    "redshift": Redshift,
    "snowflake": Snowflake,
    "sqlite": SQLite,
    "trino": Trino,
}


def dialect_for(backend: str) -> Dialect:
    if backend not in _DIALECTS:
        raise UsageError(
            f"{backend!r} is not a supported engine. The URL must start with one of: {', '.join(_DIALECTS)}."
        )
    return _DIALECTS[backend]()
