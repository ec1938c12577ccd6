"""The client's SQLAlchemy dialect, with the types that Iceberg has and the literals that Trino needs."""

import datetime as dt
import re
import uuid
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import registry
from trino.sqlalchemy import compiler
from trino.sqlalchemy.dialect import TrinoDialect

DRIVER_NAME = "trino+churn"
registry.register("trino.churn", __name__, "IcebergDialect")


class _Types(compiler.TrinoTypeCompiler):
    def visit_TIMESTAMP(self, type_: Any, **_: Any) -> str:
        return "TIMESTAMP(6)" + " WITH TIME ZONE" * bool(type_.timezone)

    def visit_uuid(self, type_: Any, **_: Any) -> str:
        return "UUID"


class _Statements(compiler.TrinoSQLCompiler):
    def render_literal_value(self, value: Any, type_: Any) -> str:
        """Trino compares no text with a date or a UUID, and reads 0.1 as a decimal."""
        if value is not None and isinstance(type_, sa.Uuid):
            value = uuid.UUID(str(value))
        kinds = {
            dt.datetime: "TIMESTAMP",
            dt.date: "DATE",
            uuid.UUID: "UUID",
            Decimal: "DECIMAL",
            float: "DOUBLE",
        }
        for kind, name in kinds.items():
            if isinstance(value, kind):
                return f"{name} '{value}'"
        return str(super().render_literal_value(value, type_))


class _Names(compiler.TrinoIdentifierPreparer):
    reserved_words = compiler.RESERVED_WORDS | {
        *(
            "json_array",
            "json_exists",
            "json_object",
            "json_query",
            "json_table",
            "json_value",
            "listagg",
            "trim",
        )
    }
    legal_characters = re.compile(r"[a-z0-9_]+\Z")

    def quote_schema(self, schema: str) -> str:
        """It may start with a catalog."""
        return ".".join(map(self.quote, schema.split(".")))


class _Uuid(sa.Uuid[Any]):
    def bind_processor(self, dialect: sa.Dialect) -> Any:
        return lambda value: value and uuid.UUID(str(value))


class IcebergDialect(TrinoDialect):
    type_compiler = _Types
    statement_compiler = _Statements
    preparer = _Names
    colspecs = TrinoDialect.colspecs | {sa.Uuid: _Uuid}
    supports_native_uuid = True
    # SQLAlchemy wants these two on each class.
    supports_statement_cache = False
    import_dbapi = TrinoDialect.import_dbapi

    def has_schema(self, connection: sa.Connection, schema_name: str, **_: Any) -> bool:  # type: ignore[override]
        return bool(self._listed(connection, "schemata", "schema_name", schema_name))

    def has_table(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> bool:
        return bool(self._listed(connection, "tables", "table_schema", schema, table_name=table_name.lower()))

    def get_view_names(self, connection: sa.Connection, schema: str | None = None, **_: Any) -> list[str]:
        views = self._listed(connection, "tables", "table_schema", schema, table_type="VIEW")
        return [view.table_name for view in views]

    def _listed(
        self, connection: sa.Connection, listing: str, schema_column: str, schema: str | None, **equal: str
    ) -> list[Any]:
        """The client's own queries look in one catalog, and miss a name that is given with capitals."""
        catalog, dot, name = str(schema or self.default_schema_name).lower().rpartition(".")
        wanted = (sa.column(column) == value for column, value in {schema_column: name, **equal}.items())
        table = sa.table(listing, schema=f"{catalog}{dot}information_schema")
        return list(connection.execute(sa.select(sa.text("*")).select_from(table).where(*wanted)))
