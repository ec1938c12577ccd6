"""score, validate and unpublish."""

import datetime as dt
import sys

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
    if published:
        summaries.show_effect(project)
    if published < len(dates):
        say(f"{len(dates) - published:,} of {len(dates):,} dates were already published, and are unchanged.")
    elif sys.stdout.isatty():  # reasons are customers' values, which must stay out of logs
        summaries.show_list(project)


@click.command(cls=Command)
@click.option("--date", type=Day(), help="The date to check. Default: today.")
def validate(date: dt.date | None) -> None:
    """Run the checks alone. Publishes nothing."""
    project = open_project()
    from ..score import validate as job

    result = job.validate(project, date)
    failed = sum(not check.success for check in result.checks)
    say(
        f"The snapshot for {result.date} can be scored: {result.rows:,} rows, "
        f"{len(result.checks)} checks, {failed} warnings."
    )
    summaries.show_rejected(result.rejected)


@click.command(cls=Command)
@click.argument("date", type=Day())
@click.option(
    "--uncontacted", is_flag=True, help="Nobody on its list was contacted, so drop their cooldowns too."
)
@click.confirmation_option(prompt="Delete this date's scores and flags?")
def unpublish(date: dt.date, uncontacted: bool) -> None:
    """Delete a date that was scored by mistake."""
    from ..score import publishing

    publishing.unpublish(open_project(), date, contacted=not uncontacted)
    say(f"{date} is no longer published.")


COMMANDS = [score, validate, unpublish]
