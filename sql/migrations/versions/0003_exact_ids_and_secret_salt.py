"""Make trailing spaces count in MySQL's keys, and protect forgotten customers' digests with a secret salt."""

import hashlib
import secrets

import sqlalchemy as sa
from alembic import context, op
from sqlalchemy.dialects.mysql.base import MySQLDialect

from churn_jobs.warehouse.types import ExactText, UtcDateTime

revision = "0003"
down_revision = "0002"

EXACT_TEXT = {
    "churn_scores": ["customer_id"],
    "churn_retention_flags": ["customer_id"],
    "churn_replaced_flags": ["customer_id"],
    "churn_reasons": ["customer_id", "feature"],
    "churn_driver_totals": ["feature"],
    "churn_project": ["name"],
    "churn_rejected": ["customer_id"],
    "churn_training_rows": ["customer_id"],
    "churn_drift": ["feature"],
    "churn_segments": ["segment", "segment_value"],
    "churn_campaign": ["customer_id"],
}


def upgrade() -> None:
    connection, schema = op.get_bind(), context.config.attributes["schema"]
    if isinstance(connection.dialect, MySQLDialect):
        change_collation(connection, schema)
    add_salt(connection, schema)


def change_collation(connection: sa.Connection, schema: str | None) -> None:
    # Not integer ids, nor columns that are new or that an interrupted attempt has changed.
    padded = sa.text(
        "SELECT table_name, column_name, is_nullable FROM information_schema.columns "
        "WHERE table_schema = COALESCE(:schema, DATABASE()) AND collation_name = 'utf8mb4_bin'"
    )
    for table, column, nullable in connection.execute(padded, {"schema": schema}).all():
        if column in EXACT_TEXT.get(table, ()):
            op.alter_column(
                table, column, type_=ExactText, existing_nullable=nullable == "YES", schema=schema
            )


def add_salt(connection: sa.Connection, schema: str | None) -> None:
    """The ids are gone, so each stored digest is hashed again, with the salt as the key."""
    salts = op.create_table(
        "churn_forgotten_salt",
        sa.Column("salt", sa.String(64), primary_key=True),
        schema=schema,
        if_not_exists=True,
    )
    # No DDL from here on: on every engine, the salt and the digests commit together.
    if connection.execute(sa.select(salts)).first():
        return
    salt = secrets.token_bytes(32)
    connection.execute(salts.insert().values(salt=salt.hex()))
    forgotten = sa.table(
        "churn_forgotten", sa.column("id_digest"), sa.column("forgotten_at", UtcDateTime), schema=schema
    )
    rows = [
        {
            "id_digest": hashlib.blake2b(bytes.fromhex(digest), key=salt, digest_size=32).hexdigest(),
            "forgotten_at": moment,
        }
        for digest, moment in connection.execute(sa.select(forgotten))
    ]
    if rows:
        connection.execute(forgotten.delete())
        connection.execute(forgotten.insert(), rows)
