"""Give each segment a column in churn_current, and its expected churners, value at risk and flags."""

import sqlalchemy as sa
from alembic import context, op

from churn_jobs.errors import UsageError
from churn_jobs.sql.migrations.columns import add_columns
from churn_jobs.warehouse.types import ExactText

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    schema = context.config.attributes["schema"]
    # Not `has_table`: on Snowflake it runs a statement that fails, in the middle of the upgrade.
    inspector = sa.inspect(op.get_bind())
    if "churn_segment_summary" in (*inspector.get_table_names(schema), *inspector.get_view_names(schema)):
        raise UsageError(
            "This release adds a view churn_segment_summary, but that name is taken. Rename yours."
        )
    op.create_table(
        "churn_segment_columns",
        sa.Column("column_name", ExactText, primary_key=True),
        sa.Column("segment", ExactText),
        schema=schema,
        if_not_exists=True,
    )
    add_columns(
        "churn_segments", expected_churners=sa.Double(), revenue_at_risk=sa.Double(), flagged=sa.BigInteger()
    )
