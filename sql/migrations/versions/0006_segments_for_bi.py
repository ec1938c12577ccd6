"""Give each segment a column in churn_current, and its expected churners, value at risk and flags."""

import sqlalchemy as sa
from alembic import context, op

from churn_jobs.sql.migrations.columns import add_columns
from churn_jobs.warehouse.types import ExactText

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "churn_segment_columns",
        sa.Column("column_name", ExactText, primary_key=True),
        sa.Column("segment", ExactText),
        schema=context.config.attributes["schema"],
        if_not_exists=True,
    )
    add_columns(
        "churn_segments", expected_churners=sa.Double(), revenue_at_risk=sa.Double(), flagged=sa.BigInteger()
    )
