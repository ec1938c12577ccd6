"""A project started from a few lines of CSV, and what its queries return."""

import datetime as dt
from contextlib import closing

from churn_jobs.project import Project
from churn_jobs.settings import DEFAULT_URL
from churn_models.data.frames import stack
from tests.support.commands import churn


def start_project(folder, content, *init_options, url=DEFAULT_URL, table="t"):
    load_text(folder, content, "--url", url, table=table)
    return churn(folder, "init", "--url", url, "--table", table, *init_options)


def load_text(folder, content, *options, table="t"):
    (folder / "file.csv").write_text(content)
    churn(folder, "load", folder / "file.csv", "--table", table, "--replace", *options)


def query_rows(folder, name, day=dt.date(2026, 1, 1)):
    """The rows of sql/NAME.sql as dictionaries, sorted by their first two columns."""
    project = Project.open(folder)
    dates = {"as_of" if name == "training" else "score_date": day}
    with closing(project.warehouse) as warehouse:
        rows = stack(list(warehouse.stream(project.queries[name], **dates))).to_pylist()
    return sorted(rows, key=lambda row: [str(value) for value in row.values()][:2])
