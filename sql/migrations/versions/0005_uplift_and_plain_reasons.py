"""Add each customer's uplift, reasons in plain words, and who was listed to explore."""

import sqlalchemy as sa

from churn_jobs.sql.migrations.columns import add_columns
from churn_jobs.warehouse.types import LongText

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    add_columns("churn_scores", uplift=sa.Double())
    add_columns(
        "churn_retention_flags", why_1=LongText, why_2=LongText, why_3=LongText, exploring=sa.Boolean()
    )
