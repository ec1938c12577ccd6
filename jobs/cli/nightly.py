"""score, validate, unpublish, status and dictionary."""

import datetime as dt
import json
import sys
from dataclasses import asdict

import click

from ..console import say
from . import summaries
from .base import Command, Day, open_project

MOST_BACKFILL_DATES = 3660


@click.command(cls=Command)
@click.option("--date", type=Day(), help="The date to score. Default: today in the schedule's time zone.")
@click.option("--from", "first", type=Day(), help="Backfill from this date, filling the gaps.")
@click.option("--to", "last", type=Day(), help="The backfill's last date.")
@click.option("--every", type=click.IntRange(1), default=1, metavar="DAYS", help="The backfill's step.")
@click.option("--replace", is_flag=True, help="Score dates again that are already published.")
@click.option("--if-missing", is_flag=True, help="Do nothing if the date is already published.")
@click.option("--model", "version", type=int, metavar="VERSION", help="Use this version, not the champion.")
def score(
    date: dt.date | None,
    first: dt.date | None,
    last: dt.date | None,
    every: int,
    replace: bool,
    if_missing: bool,
    version: int | None,
) -> None:
    """Check tonight's snapshot, score it, and publish scores and flags."""
    if bool(first) != bool(last) or (first and date):
        raise click.UsageError("Give either --date, or both --from and --to.")
    if first and last and not 0 <= (last - first).days // every < MOST_BACKFILL_DATES:
        raise click.UsageError(
            f"--to must be on or after --from, and within {MOST_BACKFILL_DATES:,} steps of it."
        )
    from .. import score as job

    project = open_project()
    if first and last:
        dates = [first + dt.timedelta(days) for days in range(0, (last - first).days + 1, every)]
    else:
        dates = [date or project.today()]
    published = 0
    for night in job.score(
        project, dates, replace=replace, backfill=bool(first), if_missing=if_missing, model_version=version
    ):
        summaries.show_night(night)
        published += 1
    if published < len(dates):
        say(f"{len(dates) - published:,} of {len(dates):,} dates were already published, and are unchanged.")
    elif sys.stdout.isatty():  # reasons are customers' values, which must stay out of logs
        summaries.show_riskiest(project)


@click.command(cls=Command)
@click.option("--date", type=Day(), help="The date to check. Default: today.")
def validate(date: dt.date | None) -> None:
    """Run the checks alone. Publishes nothing."""
    project = open_project()
    from .. import validate as job

    result = job.validate(project, date)
    failed = sum(not check.success for check in result.checks)
    say(
        f"The snapshot for {result.date} can be scored: {result.rows:,} rows, "
        f"{len(result.checks)} checks, {failed} warnings."
    )
    summaries.show_rejected(result.rejected)


@click.command(cls=Command)
@click.argument("date", type=Day())
@click.confirmation_option(prompt="Delete this date's scores and flags?")
def unpublish(date: dt.date) -> None:
    """Delete a date that was scored by mistake."""
    from .. import history

    history.unpublish(open_project(), date)
    say(f"{date} is no longer published.")


@click.command(cls=Command)
@click.option("--json", "as_json", is_flag=True, help="For a probe.")
def status(as_json: bool) -> None:
    """Show the job's health. Exits 1 if the scores are stale."""
    from ..status import health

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
    from ..warehouse.dictionary import as_dbt_sources, as_markdown

    print(as_dbt_sources(schema) if style == "dbt" else as_markdown(), end="")


COMMANDS = [score, validate, unpublish, status, dictionary]
