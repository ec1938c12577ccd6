"""Let the state live in a database of its own. No view reads it any more."""

import secrets

import sqlalchemy as sa
from alembic import context, op

from churn_jobs.sql.migrations.columns import add_columns
from churn_jobs.warehouse.types import LongText

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    connection, schema = op.get_bind(), context.config.attributes["schema"]
    add_columns("churn_project", state_id=sa.String(40))
    add_columns("churn_published", held_out_auc=sa.Double())
    state = op.create_table(
        "churn_state",
        sa.Column("state_id", sa.String(40), primary_key=True),
        sa.Column("writer", sa.String(40)),
        sa.Column("pending", LongText),
        schema=schema,
        if_not_exists=True,
    )
    if not connection.execute(sa.select(state)).first():
        connection.execute(state.insert().values(state_id=secrets.token_hex(16)))
    models = sa.table("churn_models", sa.column("model_version"), sa.column("auc"), schema=schema)
    nights = sa.table("churn_published", sa.column("model_version"), sa.column("held_out_auc"), schema=schema)
    for version, auc in connection.execute(sa.select(models)).all():
        connection.execute(nights.update().where(nights.c.model_version == version).values(held_out_auc=auc))
