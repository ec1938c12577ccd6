"""retrain and models."""

import datetime as dt
from typing import Literal

import click

from ..console import say, show_table
from . import summaries
from .base import Command, Day, Group, open_project


@click.command(cls=Command)
@click.option("--as-of", type=Day(), help="Use only what was known on this date. Default: today.")
@click.option("--preset", type=click.Choice(["default", "paper"]), help="Default: model.preset.")
@click.option("--no-promote", is_flag=True, help="Register the model, but leave the champion in place.")
@click.option(
    "--champion-lost", is_flag=True, help="Go on although the champion's files are gone or damaged."
)
def retrain(
    as_of: dt.date | None, preset: Literal["default", "paper"] | None, no_promote: bool, champion_lost: bool
) -> None:
    """Train both models, and promote them if they are not worse than the champion."""
    project = open_project()
    from .. import retrain as job

    summaries.show_retrained(
        job.retrain(project, as_of=as_of, preset=preset, promote=not no_promote, champion_lost=champion_lost)
    )


@click.group(cls=Group)
def models() -> None:
    """List, promote and roll back model versions."""


@models.command("list")
def list_models() -> None:
    """Show every version, with its held-out figures."""
    from ..store.records import Model

    headers = {
        "model_version": "Version",
        "status": "Status",
        "trained_at": "Trained (UTC)",
        "preset": "Preset",
        "training_rows": "Rows",
        "trained_through": "Through",
        "auc": "AUC",
        "brier": "Brier",
    }
    rows = ([getattr(model, name) for name in headers] for model in open_project().store.find(Model))
    show_table(list(headers.values()), rows)


@models.command()
@click.argument("version", type=int, required=False)
def card(version: int | None) -> None:
    """Print a version's model card, the champion's by default."""
    from ..monitoring.model_card import card_markdown

    model = open_project().store.registry.find(version)
    say(card_markdown(model.read_card()))
    say(f"Version {model.model_version} is {model.status}. {model.verdict}")


@models.command()
@click.argument("version", type=int)
@click.option("--reason", default="Promoted by hand.", help="Kept in churn_model_events.")
def promote(version: int, reason: str) -> None:
    """Make VERSION the champion, from the next run on."""
    open_project().store.registry.promote(version, reason)
    say(f"Version {version} is the champion.")


@models.command()
@click.option("--reason", default="Rolled back by hand.", help="Kept in churn_model_events.")
def rollback(reason: str) -> None:
    """Bring back the previous champion."""
    version = open_project().store.registry.rollback(reason)
    say(f"Version {version} is the champion again. `churn score` replaces the latest scores with its own.")


COMMANDS = [retrain, models]
