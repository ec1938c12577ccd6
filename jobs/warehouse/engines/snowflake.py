"""Snowflake: bulk loads go through the connector's staged Parquet upload."""

from typing import TYPE_CHECKING

import sqlalchemy as sa

from .generic import BACKSLASH_QUOTES, Dialect

if TYPE_CHECKING:
    import pyarrow as pa


class Snowflake(Dialect):
    comment_pattern = rf"{Dialect.comment_pattern}|//[^\n]*"
    quoted_pattern = rf"{BACKSLASH_QUOTES}|\$\$.*?\$\$"
    driver_remedy = "install this package's `snowflake` extra"

    def bucket(self, column: str, buckets: int) -> str:
        return f"ABS(MOD(HASH({column}), {buckets}))"
