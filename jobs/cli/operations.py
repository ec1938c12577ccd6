"""schedule, status, report and dictionary."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from ..console import say
from . import summaries
from .base import Command, open_project, shared_option


@click.command(cls=Command)
def schedule() -> None:
    """Run the jobs on their schedule until stopped."""
    from ..schedule import run_schedule

    passed_on = [f"--{name.replace('_', '-')}" for name in ("json_logs", "debug") if shared_option(name)]
    run_schedule(open_project(), passed_on)


@click.command(cls=Command)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write it. Default: report.html in the project.",
)
def report(output: Path | None) -> None:
    """Write the report, as one HTML file."""
    from ..report import write_report

    say(f"Wrote {write_report(open_project(), output)}")


@click.command(cls=Command)
@click.option("--json", "as_json", is_flag=True, help="For a probe.")
def status(as_json: bool) -> None:
    """Show the job's health. Exits 1 if the scores are stale."""
    from ..monitoring.status import health

    found = health(open_project())
    if as_json:
        print(json.dumps(asdict(found), default=str, indent=2))
    else:
        summaries.show_health(found)
    sys.exit(int(found.stale))


@click.command(cls=Command)
@click.option(
    "--format", "style", type=click.Choice(["markdown", "dbt"]), default="markdown", show_default=True
)
@click.option("--schema", help="For dbt: the schema that holds the tables.")
def dictionary(style: str, schema: str | None) -> None:
    """Print the data dictionary, as Markdown or as dbt's sources.yml."""
    from ..store.dictionary import as_dbt_sources, as_markdown

    print(as_dbt_sources(schema) if style == "dbt" else as_markdown(), end="")


COMMANDS = [schedule, report, status, dictionary]
