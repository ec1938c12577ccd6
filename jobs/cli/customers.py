"""explain and forget."""

import click

from ..console import say
from . import summaries
from .base import Command, open_project


@click.command(cls=Command)
@click.argument("customer_id")
@click.option(
    "--nights", type=click.IntRange(1), default=30, show_default=True, help="How many dates to show."
)
def explain(customer_id: str, nights: int) -> None:
    """Show one customer's scores, flags and reasons."""
    from ..customers import customer_history

    summaries.show_customer(customer_history(open_project(), customer_id, nights))


@click.command(cls=Command)
@click.argument("customer_id")
def forget(customer_id: str) -> None:
    """Remove a customer from every table and file of ours, permanently."""
    from .. import customers

    removed = customers.forget(open_project(), customer_id)
    say(f"Removed {removed:,} rows. Later runs will skip this customer. Your own tables are unchanged.")


COMMANDS = [explain, forget]
