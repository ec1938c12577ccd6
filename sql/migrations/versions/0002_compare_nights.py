"""Add what is needed to compare nights, models and contacted customers."""

import sqlalchemy as sa
from alembic import context, op

revision = "0002"
down_revision = "0001"


def add(table: str, /, **columns: sa.types.TypeEngine) -> None:
    """MySQL commits each statement, so an interrupted attempt leaves some columns behind."""
    schema = context.config.attributes["schema"]
    no_rows = sa.select(sa.text("*")).select_from(sa.table(table, schema=schema)).where(sa.text("1 = 0"))
    with op.get_bind().execute(no_rows) as result:
        present = set(result.keys())
    for name, kind in columns.items():
        if name not in present:
            op.add_column(table, sa.Column(name, kind), schema=schema)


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
    add("churn_scores", expected_profit=sa.Double())
    add("churn_training_rows", row_date=sa.Date())
    add(
        "churn_performance",
        expected_auc=sa.Double(),
        contacted=sa.BigInteger(),
        contacted_churners=sa.BigInteger(),
        contacted_expected_churners=sa.Double(),
    )
