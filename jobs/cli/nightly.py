"""score, validate, unpublish, status and checks."""

import datetime as dt
import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from ..console import say, show_table
from . import summaries
from .base import Command, Day, Group, open_project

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
        f"The snapshot for {result.date} can be scored: {result.rows:,} rows, {len(result.checks)} checks, {failed} warnings."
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


@click.group(cls=Group)
def checks() -> None:
    """See the checks, and accept one when a change is real."""


@checks.command("list")
@click.argument("run_id", required=False)
@click.option("--all", "everything", is_flag=True, help="Those that passed, too.")
def list_checks(run_id: str | None, everything: bool) -> None:
    """Show the checks that failed in a run, the latest by default."""
    from ..checks.records import checks_of

    run, rows = checks_of(open_project(), run_id)
    say(
        f"Run {run.run_id} ({run.job}, {run.score_date}): {sum(row.success for row in rows)} of {len(rows)} checks passed."
    )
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
@click.argument("name")
@click.option("--reason", required=True, help="Why the change is real. Kept in churn_acceptances.")
@click.option("--until", type=Day(), help="The last score date to cover. Default: until the next promotion.")
def accept(name: str, reason: str, until: dt.date | None) -> None:
    """Let the check NAME fail without stopping the run."""
    from ..checks import acceptance

    acceptance.accept(open_project(), name, reason=reason, until=until)
    say(f"{name} is accepted until {until or 'the next promotion'}.")


@checks.command()
def suite() -> None:
    """Print the champion's learned suite, as Great Expectations JSON."""
    from .. import registry
    from ..checks.learning import SUITE_FILE

    project = open_project()
    print(registry.load(project, registry.find(project, None)).attachments[SUITE_FILE])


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
    from ..checks.records import checks_of

    project = open_project()
    path = output or project.path("data-docs.html")
    write_data_docs(project, *checks_of(project, run_id), path)
    say(f"Wrote {path}")


COMMANDS = [score, validate, unpublish, status, checks]
