"""What the migrations share."""

import sqlalchemy as sa
from alembic import context, op


def add_columns(table: str, /, **columns: sa.types.TypeEngine) -> None:
    """MySQL commits each statement, so an interrupted attempt leaves some columns behind.

    A state database has no tables of results, and its warehouse has none of state.
    """
    schema = context.config.attributes["schema"]
    if table not in sa.inspect(op.get_bind()).get_table_names(schema):
        return
    no_rows = sa.select(sa.text("*")).select_from(sa.table(table, schema=schema)).where(sa.text("1 = 0"))
    with op.get_bind().execute(no_rows) as result:
        present = set(result.keys())
    for name, kind in columns.items():
        if name not in present:
            op.add_column(table, sa.Column(name, kind), schema=schema)
