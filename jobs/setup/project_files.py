"""The text of a new project's files, and putting them in its folder."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import tomli_w

from ..errors import UsageError
from ..settings import SETTINGS_FILE
from ..sources.queries import OWN_QUERIES
from .address import URL_VARIABLE

PROJECT_FILES = (SETTINGS_FILE, *(f"sql/{name}.sql" for name in OWN_QUERIES))
_COMMENTS = {
    "name": "The project's name. It owns the churn_* tables in its schema, so keep it as it is.",
    "url": f"{URL_VARIABLE} overrides this, and is the place for a URL with a password.",
    "schema": "Where the churn_* tables go.",
    "source": "The table under [sources] that says who is scored, and who churned.",
    "positive": "The label's value for a customer who churned. NULL means not known yet.",
    "horizon_days": "How many days ahead the label looks.",
    "value_days": "A customer's value is their spend in this many days if they stay, less that if they churn.",
    "max_lag_days": "Scoring stops when the newest data is older than this. Measured from the table.",
}
_RETENTION_HINT = """
# Uncomment to shape the contact list.
# [retention]
# max_contacts = 500
# cooldown_days = 30
# control_share = 0.1
"""


def render_queries(templates: str, **values: object) -> dict[str, str]:
    """`templates` is a folder of sql/templates."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("churn_jobs.sql"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return {
        f"sql/{name}.sql": environment.get_template(template).render(**values)
        for name in OWN_QUERIES
        if (template := f"{templates}/{name}.sql.j2") in environment.list_templates()
    }


def render_settings(name: str, sections: Mapping[str, Mapping[str, Any]], sources: Mapping[str, Any]) -> str:
    text = _setting("name", name)
    for section, values in sections.items():
        text += f"\n[{section}]\n"
        if section == "warehouse" and "url" not in values:
            text += f"# The URL comes from {URL_VARIABLE}.\n"
        text += "".join(_setting(key, value) for key, value in values.items())
    text += "" if "retention" in sections else _RETENTION_HINT
    return text + ("\n" + tomli_w.dumps({"sources": sources}) if sources else "")


def _setting(key: str, value: Any) -> str:
    comment = f"# {_COMMENTS[key]}\n" if key in _COMMENTS else ""
    # A table goes last in its section, and its heading must carry the section's name.
    return comment + tomli_w.dumps({"warehouse": {key: value}} if isinstance(value, dict) else {key: value})


def refuse_existing(folder: Path) -> None:
    if present := [name for name in PROJECT_FILES if (folder / name).exists()]:
        raise UsageError(
            f"{folder} already has {', '.join(present)}. Give --force to replace them, or use another folder."
        )


def write_files(folder: Path, texts: Mapping[str, str], *, private_settings: bool) -> list[str]:
    """Earlier files that differ are kept as .bak, and their names returned."""
    (folder / "sql").mkdir(parents=True, exist_ok=True)
    kept = []
    for name in PROJECT_FILES:
        path = folder / name
        if path.exists() and path.read_bytes() != texts.get(name, "").encode():
            kept.append(path.rename(_free_backup_path(path)).relative_to(folder).as_posix())
        if name in texts:
            path.unlink(missing_ok=True)  # the mode applies to a new file only
            path.touch(0o600 if private_settings and name == SETTINGS_FILE else 0o666)
            path.write_text(texts[name], "utf-8")
    return kept


def _free_backup_path(path: Path) -> Path:
    backups = (path.with_name(f"{path.name}.bak{n if n > 1 else ''}") for n in itertools.count(1))
    return next(backup for backup in backups if not backup.exists())
