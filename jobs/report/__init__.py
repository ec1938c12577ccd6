"""`churn report`: one HTML file that needs no network and names no customer."""

from pathlib import Path

from ..errors import UsageError
from ..project import Project
from .facts import read_facts
from .page import render


def write_report(project: Project, path: Path | None = None) -> Path:
    """Write the report on the latest published date, by default to report.html in the project."""
    path = Path(path or project.path("report.html"))
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}. Make it, or choose another --output.")
    path.write_text(render(read_facts(project)), "utf-8")
    return path
