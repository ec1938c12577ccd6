"""Add what is needed to compare nights, models and contacted customers."""

import sqlalchemy as sa
from alembic import context, op

from churn_jobs.sql.migrations.columns import add_columns

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "churn_changes",
        sa.Column("score_date", sa.Date(), primary_key=True),
        sa.Column("measure", sa.String(40), primary_key=True),
        sa.Column("gap_days", sa.Integer()),
        sa.Column("size", sa.Double()),
        schema=context.config.attributes["schema"],
        if_not_exists=True,
    )
    add_columns("churn_scores", expected_profit=sa.Double())
    add_columns("churn_training_rows", row_date=sa.Date())
    add_columns(
        "churn_performance",
        expected_auc=sa.Double(),
        contacted=sa.BigInteger(),
        contacted_churners=sa.BigInteger(),
        contacted_expected_churners=sa.Double(),
    )
