import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_lists_every_package():
    """An editable install finds a package that the list leaves out, so no other test would fail."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join((name, *path.parent.relative_to(ROOT / folder).parts))
        for name, folder in (("churn_jobs", "jobs"), ("churn_models", "churn_models"))
        for path in (ROOT / folder).rglob("__init__.py")
    }
    assert "churn_jobs.score" in found and found <= set(listed)
