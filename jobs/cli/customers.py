"""export, explain and forget."""

from pathlib import Path

import click

from ..console import say
from . import summaries
from .base import Command, open_project


@click.command("export", cls=Command)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv or .xlsx file. Default: contact-list.csv in the project.",
)
def export_command(output: Path | None) -> None:
    """Write the contact list, with its reasons in words."""
    from ..export import export

    done = export(open_project(), output)
    say(f"Wrote {done.path}: {done.customers:,} to contact, as of {done.night.score_date}.")
    if not done.night.live:
        say(
            "That date was a backfill, or before retention.campaign_start, so its flags do not count as contacts."
        )


@click.command(cls=Command)
@click.argument("customer_id")
@click.option(
    "--nights", type=click.IntRange(1), default=30, show_default=True, help="How many dates to show."
)
def explain(customer_id: str, nights: int) -> None:
    """Show one customer's scores, flags and reasons."""
    from ..customers import customer_history
    from ..sources.meaning import churn_meaning

    project = open_project()
    history, champion = customer_history(project, customer_id, nights), project.store.registry.champion()
    summaries.show_customer(
        history, churn_meaning(project.settings, champion.horizon_days if champion else None)
    )


@click.command(cls=Command)
@click.argument("customer_id")
def forget(customer_id: str) -> None:
    """Remove a customer from every table and file of ours, permanently."""
    from .. import customers

    removed = customers.forget(open_project(), customer_id)
    say(f"Removed {removed:,} rows. Later runs will skip this customer. Your own tables are unchanged.")
    say("Lists that were exported with --output are yours to clean.")


COMMANDS = [export_command, explain, forget]
