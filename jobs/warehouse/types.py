"""Column types that mean the same on every engine."""

import datetime as dt
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

IdType = Literal["integer", "decimal", "uuid", "text"]
MAX_ID_LENGTH = 255

_MYSQL = ("mysql", "mariadb")
LocalDateTime = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), *_MYSQL)
LongText = sa.Text().with_variant(mysql.LONGTEXT(charset="utf8mb4"), *_MYSQL)


class _MySQLExactText(sa.TypeDecorator[str]):
    """By default "a", "A" and "a " would be one key. Even utf8mb4_bin ignores trailing spaces."""

    impl = sa.String
    cache_ok = True

    def load_dialect_impl(self, dialect: Any) -> sa.types.TypeEngine[str]:
        collation = "utf8mb4_nopad_bin" if dialect.is_mariadb else "utf8mb4_0900_bin"
        return mysql.VARCHAR(MAX_ID_LENGTH, collation=collation)


class _SQLiteExactId(sa.TypeDecorator[Any]):
    """As text. SQLite would round a long number, and SQLAlchemy would take the dashes out of a UUID."""

    impl = sa.String
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else str(value)


ExactText = sa.String(MAX_ID_LENGTH).with_variant(_MySQLExactText(), *_MYSQL)

ID_COLUMN_TYPES: dict[IdType, sa.types.TypeEngine[Any]] = {
    "integer": sa.BigInteger(),
    "decimal": sa.Numeric(38, 0).with_variant(_SQLiteExactId(), "sqlite"),
    "uuid": sa.Uuid(as_uuid=False).with_variant(_SQLiteExactId(), "sqlite"),
    "text": ExactText,
}


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)


class UtcDateTime(sa.TypeDecorator[dt.datetime]):
    """A moment that comes back in UTC, also from engines that store no zone."""

    impl = (
        sa.DateTime(timezone=True)
        .with_variant(mysql.DATETIME(fsp=6), *_MYSQL)
        .with_variant(sa.TIMESTAMP(timezone=True), "bigquery", "databricks")
    )
    cache_ok = True

    def process_result_value(self, value: dt.datetime | None, dialect: sa.Dialect) -> dt.datetime | None:
        if value is None:
            return None
        return value.astimezone(dt.UTC) if value.tzinfo else value.replace(tzinfo=dt.UTC)
