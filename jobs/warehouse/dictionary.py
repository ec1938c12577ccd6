"""The data dictionary in the forms that others read: comments, Markdown and dbt sources."""

import json

from .tables import Tables
from .views import all_views


def descriptions(tables: Tables) -> list[tuple[str, str, str, dict[str, str]]]:
    """(TABLE or VIEW, name, meaning, the columns' meanings) for everything of ours."""
    views = [("VIEW", view.name, view.meaning, view.columns(tables)) for view in all_views()]
    return views + [
        ("TABLE", table.name, str(table.comment), {column.name: str(column.comment) for column in table.c})
        for table in tables.metadata.tables.values()
    ]


def as_markdown() -> str:
    lines = [
        "# Tables and views",
        "",
        "Printed by `churn dictionary`. Dashboards usually need only the views.",
    ]
    for kind, name, meaning, columns in descriptions(Tables(None, "text")):
        lines += [
            "",
            f"## {name}{' (view)' * (kind == 'VIEW')}",
            "",
            meaning,
            "",
            "| column | meaning |",
            "|---|---|",
        ]
        lines += [f"| `{column}` | {text} |" for column, text in columns.items()]
    return "\n".join(lines) + "\n"


def as_dbt_sources(schema: str | None) -> str:
    """Text goes in as JSON strings, which are also YAML's."""
    lines = ["version: 2", "sources:", "  - name: churn"]
    lines += [
        f"    schema: {json.dumps(schema) if schema else json.dumps('{{ target.schema }}')}",
        "    tables:",
    ]
    for _, name, meaning, columns in descriptions(Tables(None, "text")):
        lines += [f"      - name: {name}", f"        description: {json.dumps(meaning)}", "        columns:"]
        for column, text in columns.items():
            lines += [f"          - name: {column}", f"            description: {json.dumps(text)}"]
    return "\n".join(lines) + "\n"
