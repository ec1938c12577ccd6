"""Commands that start a project: load, init, add, sql, demo and simulate."""

import datetime as dt
from pathlib import Path
from typing import Any

import click

from ..console import say
from .base import Command, Day, open_project, project_folder

_url_option = click.option(
    "--url",
    metavar="URL",
    help="The warehouse. Default: CHURN_WAREHOUSE__URL, then churn.toml, then sqlite:///warehouse.db.",
)

_where_option = click.option("--where", metavar="SQL", help="Use only the rows for which this holds.")
_join_option = click.option(
    "--join",
    "joins",
    multiple=True,
    metavar="TABLE:COL[=ITS_COL]",
    help="Another table, in which to find the id or a --column.",
)
_skip_option = click.option(
    "--skip", multiple=True, metavar="COL", help="A column of events to leave unused."
)


@click.command("load", cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--table", required=True, metavar="NAME", help="The table to make, or SCHEMA.NAME.")
@_url_option
@click.option("--replace", is_flag=True, help="Replace the table if it exists.")
@click.option(
    "--make-id", metavar="COL", help="For a file with no id: add this column, with one for each row."
)
@click.option("--encoding", metavar="NAME", help="Such as cp1252 or utf-16. Default: UTF-8.")
@click.option("--delimiter", metavar="CHAR", help="A character, tab, space or aligned. Default: detected.")
@click.option(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where 1,234 leaves it open."
)
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Where 01/02/2024 leaves it open.")
@click.option("--sheet", metavar="NAME", help="The sheet, if a workbook has several.")
@click.option(
    "--header-row", type=click.IntRange(0), metavar="N", help="The line of column names; 0 if none."
)
@click.option("--data-row", type=click.IntRange(1), metavar="N", help="The line on which the data starts.")
@click.option("--footer-rows", type=click.IntRange(0), metavar="N", help="Rows to leave out at the end.")
def load_command(
    file: Path, table: str, url: str | None, replace: bool, make_id: str | None, **options: Any
) -> None:
    """Put a CSV, Parquet or Excel file into the warehouse."""
    from ..setup.files.source import ReadOptions
    from ..setup.load import load

    loaded = load(
        project_folder(),
        file,
        table,
        url=url,
        replace=replace,
        make_id=make_id,
        options=ReadOptions(**options),
    )
    say("\n".join(loaded.summary()))


@click.command("init", cls=Command)
@click.option("--table", required=True, metavar="NAME", help="A table or view, SCHEMA.NAME, or a SELECT.")
@click.option("--id", metavar="COL", help="The customer's id. Required: `churn load --make-id` can add one.")
@click.option("--label", metavar="COL", help="Whether the customer churned.")
@click.option("--positive", metavar="VALUE", help="The label's value for churn. Default: 1 or true.")
@click.option("--date", metavar="COL", help="The snapshot's date, if a customer has a row for each.")
@click.option(
    "--treatment", metavar="COL", help="In a randomised experiment: 1, true or yes for the treated."
)
@click.option("--event-time", metavar="COL", help="In a table of events: when each happened.")
@click.option("--start", metavar="COL", help="In a table of subscriptions: when each began.")
@click.option("--end", metavar="COL", help="When it ended; NULL while it runs.")
@click.option("--amount", metavar="COL", help="The amount of an event, or the price of a subscription.")
@click.option(
    "--column",
    "--feature",
    "features",
    multiple=True,
    metavar="COL",
    help="A joined column, or one fixed at a subscription's start.",
)
@_skip_option
@_join_option
@_where_option
@click.option(
    "--horizon-days",
    type=click.IntRange(1, 3660),
    metavar="N",
    help="The days ahead that churn is predicted for. Default: 30; for events, 90.",
)
@_url_option
@click.option("--schema", metavar="NAME", help="The schema for the churn_* tables.")
@click.option("--name", metavar="NAME", help="The project's name. Default: its folder's.")
@click.option("--force", is_flag=True, help="Replace the project's files, keeping the old ones as .bak.")
def init_command(url: str | None, schema: str | None, name: str | None, force: bool, **request: Any) -> None:
    """Start a project from a table.

    \b
    A table with a label:  --label COL [--positive VALUE] [--date COL] [--treatment COL]
    Events:                --event-time COL [--amount COL]
    Subscriptions:         --start COL --end COL [--amount COL] [--column COL]...
    """
    if request["id"] is None:
        raise click.UsageError(
            "Give --id, the column that tells customers apart. "
            "If a file has none, load it with `churn load FILE --table NAME --make-id COL`."
        )
    from ..setup.init import init
    from ..setup.plan import Request

    say("\n".join(init(project_folder(), Request(**request), url=url, schema=schema, name=name, force=force)))


@click.command("add", cls=Command)
@click.argument("table")
@click.option("--id", required=True, metavar="COL", help="The customer's id, here or in a --join.")
@click.option("--time", metavar="COL", help="In a table of events: when each happened.")
@click.option("--start", metavar="COL", help="In a table of subscriptions: when each began.")
@click.option("--end", metavar="COL", help="When it ended; NULL while it runs.")
@click.option("--valid-from", metavar="COL", help="In a table of versions: when each began to hold.")
@click.option("--valid-to", metavar="COL", help="When it was replaced.")
@click.option("--amount", metavar="COL", help="The amount of an event, or the price of a subscription.")
@click.option("--column", "columns", multiple=True, metavar="COL", help="A column to use.")
@click.option(
    "--pass-through", multiple=True, metavar="COL", help="A column for `churn export`. Never a feature."
)
@_skip_option
@_join_option
@_where_option
@click.option("--cancellations", is_flag=True, help="Each row is a cancellation, and that is what churn is.")
@click.option("--name", metavar="NAME", help="The source's name. Default: the table's.")
def add_command(name: str | None, **request: Any) -> None:
    """Add a table, a view or a SELECT as a source of features.

    \b
    Events:           --time COL [--amount COL]
    Subscriptions:    --start COL --end COL [--amount COL] [--column COL]...
    Versions:         --valid-from COL [--valid-to COL] --column COL...
    Today's values:   --column COL...
    Names and phones: --pass-through COL...
    """
    from ..setup.add import add
    from ..setup.declare import SourceRequest

    say("\n".join(add(open_project(), SourceRequest(**request), name)))


@click.command("sql", cls=Command)
@click.argument(
    "names", nargs=-1, type=click.Choice(["snapshot", "training", "freshness", "outcomes", "spend"])
)
@click.option(
    "--date", type=Day(), help="The score date, and the date that training is as of. Default: today."
)
def sql_command(names: tuple[str, ...], date: dt.date | None) -> None:
    """Print the queries that the project runs, or those named."""
    from ..setup.listing import listing

    project = open_project()
    for text in listing(project, names, date or project.today()):
        click.echo(text)  # not `say`, which would mask words and change the SQL


@click.command("demo", cls=Command)
@click.argument("folder", metavar="[DIR]", default="churn-demo", type=click.Path(path_type=Path))
@click.option(
    "--customers",
    type=click.IntRange(500, 200_000),
    default=5000,
    metavar="N",
    help="About how many subscribers. Default: 5000.",
)
@click.option("--url", metavar="URL", help="The warehouse to fill. Default: a SQLite file in DIR.")
def demo_command(folder: Path, customers: int, url: str | None) -> None:
    """Try it all on simulated subscribers, in DIR (default: churn-demo)."""
    from .demo import run_demo

    run_demo((project_folder() / folder.expanduser()).resolve(), customers=customers, url=url)


@click.command("simulate", cls=Command)
@click.argument("folder", metavar="[DIR]", default="raw", type=click.Path(path_type=Path))
@click.option("--date", type=Day(), help="The day that the data reaches. Default: today.")
@click.option(
    "--call",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="That day's list, from `churn export`. Its customers are called, and five more weeks pass.",
)
def simulate_command(folder: Path, date: dt.date | None, call: Path | None) -> None:
    """Write simulated raw tables as CSV files, in DIR (default: raw)."""
    from ..demo.files import write_files

    day = date or dt.datetime.now(dt.UTC).date()
    if not 2000 <= day.year < 2100:
        raise click.UsageError("--date must be from 2000 to 2099.")
    say("\n".join(write_files(project_folder() / folder.expanduser(), day, call)))


COMMANDS: list[click.Command] = [
    demo_command,
    simulate_command,
    load_command,
    init_command,
    add_command,
    sql_command,
]
