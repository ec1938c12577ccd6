"""Record how many rows a night's outcomes rest on, so that rows which arrive late can correct them."""

import sqlalchemy as sa
from alembic import context, op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    schema = context.config.attributes["schema"]
    no_rows = (
        sa.select(sa.text("*"))
        .select_from(sa.table("churn_published", schema=schema))
        .where(sa.text("1 = 0"))
    )
    with op.get_bind().execute(no_rows) as result:
        present = set(result.keys())
    if (
        "outcome_rows" not in present
    ):  # MySQL commits each statement, so an interrupted attempt may have added it
        op.add_column("churn_published", sa.Column("outcome_rows", sa.BigInteger()), schema=schema)
