"""What every command shares: the options that work before or after its name, and how it ends."""

import datetime as dt
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import console
from ..errors import explain

if TYPE_CHECKING:
    from ..project import Project


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        context.meta[f"churn.{option.name}"] = value


def _shared_options() -> list[click.Option]:
    shared: dict[str, Any] = {"expose_value": False, "callback": _remember}
    return [
        click.Option(
            ["--project"], metavar="DIR", help="The project's folder. Default: the current one.", **shared
        ),
        click.Option(["--json-logs"], is_flag=True, help="Log one JSON object a line.", **shared),
        click.Option(["--debug"], is_flag=True, help="Show the traceback of a failure.", **shared),
    ]


def shared_option(name: str) -> Any:
    """The value of --project, --json-logs or --debug, wherever it stood on the command line."""
    return click.get_current_context().meta.get(f"churn.{name}")


class Command(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _shared_options()

    def invoke(self, ctx: click.Context) -> Any:
        console.configure(as_json=bool(shared_option("json_logs")))
        # As an exception, so that the run is recorded as failed and its staging is removed.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            failure = explain(error)
            console.log.error("%s", failure, exc_info=bool(shared_option("debug")))
            sys.exit(failure.exit_status)


class Group(click.Group):
    command_class = Command

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _shared_options()


class Day(click.ParamType[dt.date]):
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> dt.date:
        try:
            return dt.date.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a date like 2026-03-31.", param, ctx)


def project_folder() -> Path:
    return Path(shared_option("project") or ".").expanduser().resolve()


def open_project() -> "Project":
    from ..project import Project

    project = Project.open(project_folder())
    click.get_current_context().call_on_close(project.close)
    return project
