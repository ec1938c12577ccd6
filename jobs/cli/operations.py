"""Commands that keep the product running and show how it does."""

from pathlib import Path

import click

from ..console import say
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


COMMANDS: list[click.Command] = [schedule, report]
