"""backtest."""

import datetime as dt
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..console import say, show_table
from ..errors import UsageError
from .base import Command, Day, open_project

if TYPE_CHECKING:
    from ..backtest.results import Backtest


@click.command(cls=Command)
@click.option(
    "--from", "first", type=Day(), required=True, help="The first date. A model is trained as of it."
)
@click.option("--to", "last", type=Day(), required=True, help="The last date.")
@click.option(
    "--every",
    type=click.IntRange(1),
    default=7,
    show_default=True,
    metavar="DAYS",
    help="Days between lists.",
)
@click.option(
    "--retrain-every",
    type=click.IntRange(0),
    metavar="DAYS",
    help="Days between retrains, or 0 for none. Default: as schedule.retrain says.",
)
@click.option("--accept", multiple=True, metavar="CHECK", help="Let this check fail. Repeat it for several.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the page. Default: backtest.html in the project.",
)
def backtest(
    first: dt.date,
    last: dt.date,
    every: int,
    retrain_every: int | None,
    accept: tuple[str, ...],
    output: Path | None,
) -> None:
    """Replay the past, and show whom the lists would have reached. Publishes nothing."""
    from .. import backtest as job
    from ..backtest.page import write_page

    project = open_project()
    output = output or project.path("backtest.html")
    if not (output.parent.is_dir() and os.access(output if output.exists() else output.parent, os.W_OK)):
        raise UsageError(f"{output} cannot be written. Make its folder, or choose another --output.")
    project.warehouse.keep_no_idle_connections()
    result = job.backtest(project, first, last, every=every, retrain_every=retrain_every, accept=accept)
    _show_dates(result)
    _show_totals(result)
    write_page(result, output)
    say(f"Wrote {output}")


def _show_dates(result: "Backtest") -> None:
    rows = []
    for one in result.dates:
        cells = [
            f"{figures.per_100.value:.0f}" + (f" ({figures.worth_per_100:,.0f})" if figures.worth else "")
            for figures in one.lists.values()
        ] or [one.why_no_figures, "", ""]
        rows.append([one.date, None if one.refusal else f"{one.contacts:,}", *cells, *one.auc.values()])
    say(f"Churners among 100 contacts{' (and their worth)' if result.worth_lead else ''}:")
    show_table(["Date", "Contacts", "Model", "Rule", "Random", "Model's AUC", "Rule's AUC"], rows)
    for one in result.dates:
        if one.refusal:
            say(f"{one.date} was refused: {one.refusal}")
    if any(one.refusal for one in result.dates):
        say("If a change was real, replay with --accept CHECK.")


def _show_totals(result: "Backtest") -> None:
    from ..backtest.results import LISTS
    from ..backtest.wording import comparison, headline, money, span

    if model := result.totals.get("model"):
        amounts = [
            name for name, amount in (("Their worth", model.worth), ("Profit", model.profit)) if amount
        ]
        rows = (
            [
                LISTS[name],
                f"{one.contacts:,}",
                f"{one.churners:,}",
                f"{one.per_100.value:.1f} ({span(one.per_100, 1)})",
                *(f"{money(result, each.value)} ({span(each)})" for each in (one.worth, one.profit) if each),
            ]
            for name, one in result.totals.items()
        )
        show_table(["In all", "Contacts", "Churners", "In 100 (95% interval)", *amounts], rows)
    meanings = [f"Churn means: {result.churn_meaning}.", f"The rule: {'; later '.join(result.rules)}."]
    unused = [
        f"The retrain as of {one.as_of} changed nothing. {one.verdict}"
        for one in result.trainings
        if not one.promoted
    ]
    for line in (headline(result), *comparison(result), *meanings, *unused, *result.notes):
        say(line)


COMMANDS = [backtest]
