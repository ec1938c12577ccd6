"""The `churn` command. Commands import their jobs when they run, so that --help is instant."""

import gc

import click

from . import backtest, checks, customers, models, nightly, operations, setup
from .base import Group


@click.group("churn", cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="churn-scoring")
def main() -> None:
    """Nightly churn scores and retention flags for your warehouse. Try `churn demo`.

    Exit status: 0 done, 1 unexpected failure, 2 wrong usage or settings, 3 data refused by the checks,
    4 another run holds the lock.
    """
    # The libraries make millions of objects that live to the end, and collections keep walking over them.
    gc.set_threshold(100_000, 20, 100)
    click.get_current_context().call_on_close(gc.freeze)


for module in (setup, nightly, backtest, checks, models, customers, operations):
    for command in module.COMMANDS:
        main.add_command(command)
