"""Alembic's entry point. churn_jobs.store.schema supplies the connection, schema and id type."""

from alembic import context
from alembic.ddl.impl import DefaultImpl, _impls

given = context.config.attributes
# Alembic knows only its built-in engines, and plain DDL is all that the others need.
_impls.setdefault(given["connection"].dialect.name, DefaultImpl)
context.configure(
    connection=given["connection"], version_table=given["version_table"], version_table_schema=given["schema"]
)
with context.begin_transaction():
    context.run_migrations()
