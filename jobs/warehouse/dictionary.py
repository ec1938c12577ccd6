"""The data dictionary in the forms that others read: comments, Markdown and dbt sources."""

from .tables import Tables
from .views import all_views


def descriptions(tables: Tables) -> list[tuple[str, str, str, dict[str, str]]]:
    """(TABLE or VIEW, name, meaning, the columns' meanings) for everything of ours."""
    views = [("VIEW", view.name, view.meaning, view.columns(tables)) for view in all_views()]
    return views + [
        (
            "TABLE",
            str(table.name),
            str(table.comment),
            {str(column.name): str(column.comment) for column in table.c},
        )
        for table in tables.metadata.tables.values()
    ]


def as_markdown() -> str:
    page = "# Tables and views\n\nPrinted by `churn dictionary`. Dashboards usually need only the views.\n"
    for kind, name, meaning, columns in descriptions(Tables(None, "text")):
        page += f"\n## {name}{' (view)' * (kind == 'VIEW')}\n\n{meaning}\n\n| column | meaning |\n|---|---|\n"
        page += "".join(f"| `{column}` | {text} |\n" for column, text in columns.items())
    return page


def as_dbt_sources(schema: str | None) -> str:
    import yaml

    def described(name: str, meaning: str, **more: object) -> dict[str, object]:
        return {"name": name, "description": meaning, **more}

    tables = [
        described(name, meaning, columns=[described(*column) for column in columns.items()])
        for _, name, meaning, columns in descriptions(Tables(None, "text"))
    ]
    source = {"name": "churn", "schema": schema or "{{ target.schema }}", "tables": tables}
    return yaml.safe_dump({"version": 2, "sources": [source]}, sort_keys=False)
