"""Record how many rows a night's outcomes rest on, so that rows which arrive late can correct them."""

import sqlalchemy as sa

from churn_jobs.sql.migrations.columns import add_columns

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    add_columns("churn_published", outcome_rows=sa.BigInteger())
