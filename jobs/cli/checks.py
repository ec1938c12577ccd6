"""The `churn checks` commands."""

import datetime as dt
from pathlib import Path

import click

from ..console import say, show_table
from .base import Day, Group, open_project


@click.group(cls=Group)
def checks() -> None:
    """See the checks, and accept one when a change is real."""


@checks.command("list")
@click.argument("run_id", required=False)
@click.option("--all", "everything", is_flag=True, help="Those that passed, too.")
def list_checks(run_id: str | None, everything: bool) -> None:
    """Show the checks that failed in a run, the latest by default."""
    run, rows = open_project().store.checks.of_run(run_id)
    passed = sum(row.success for row in rows)
    say(f"Run {run.run_id} ({run.job}, {run.score_date}): {passed} of {len(rows)} checks passed.")
    shown = [
        (
            row.check_name,
            "passed" if row.success else "accepted" if row.accepted else row.severity,
            row.message,
        )
        for row in rows
        if everything or not row.success
    ]
    if shown:
        show_table(["Check", "Result", "Cause"], shown)


@checks.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--reason", required=True, help="Why the change is real. Kept in churn_acceptances.")
@click.option("--until", type=Day(), help="The last score date to cover. Default: until the next promotion.")
def accept(names: tuple[str, ...], reason: str, until: dt.date | None) -> None:
    """Let the named checks fail without stopping the run."""
    project = open_project()
    for name in names:
        project.store.checks.accept(name, reason=reason, until=until)
        say(f"{name} is accepted until {until or 'the next promotion'}.")


@checks.command()
def suite() -> None:
    """Print the champion's learned suite, as Great Expectations JSON."""
    from ..checks.learn_suite import SUITE_FILE

    registry = open_project().store.registry
    print(registry.files.load(registry.find()).attachments[SUITE_FILE])


@checks.command()
@click.argument("run_id", required=False)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Default: data-docs.html in the project.",
)
def docs(run_id: str | None, output: Path | None) -> None:
    """Write Great Expectations' Data Docs for a run, the latest by default."""
    from ..checks.data_docs import write_data_docs

    project = open_project()
    path = output or project.path("data-docs.html")
    write_data_docs(project, *project.store.checks.of_run(run_id), path)
    say(f"Wrote {path}")


COMMANDS = [checks]
