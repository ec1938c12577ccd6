"""The data dictionary in the forms that others read: comments, Markdown and dbt sources."""

from .tables import define_tables
from .views import all_views


def descriptions() -> list[tuple[str, str, str, dict[str, str]]]:
    """(TABLE or VIEW, name, meaning, the columns' meanings) for everything of ours."""
    tables = define_tables()
    return [("VIEW", view.name, view.meaning, view.columns(tables.values())) for view in all_views()] + [
        (
            "TABLE",
            kind.table_name,
            kind.meaning,
            {str(column.name): str(column.comment) for column in table.c},
        )
        for kind, table in tables.items()
    ]


def as_markdown() -> str:
    page = "# Tables and views\n\nPrinted by `churn dictionary`. Dashboards usually need only the views.\n"
    for kind, name, meaning, columns in descriptions():
        page += f"\n## {name}{' (view)' * (kind == 'VIEW')}\n\n{meaning}\n\n| column | meaning |\n|---|---|\n"
        page += "".join(f"| `{column}` | {text} |\n" for column, text in columns.items())
    return page


def as_dbt_sources(schema: str | None) -> str:
    import yaml

    def described(name: str, meaning: str, **more: object) -> dict[str, object]:
        return {"name": name, "description": meaning, **more}

    tables = [
        described(name, meaning, columns=[described(*column) for column in columns.items()])
        for _, name, meaning, columns in descriptions()
    ]
    source = {"name": "churn", "schema": schema or "{{ target.schema }}", "tables": tables}
    return yaml.safe_dump({"version": 2, "sources": [source]}, sort_keys=False)
