"""`churn init`: a project for a table that is already in the warehouse."""

import datetime as dt
import os
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from churn_models.data.frames import normalise

from ..errors import UsageError, redact
from ..project import connect
from ..settings import SETTINGS_FILE, CheckSettings, WarehouseSettings, read_settings
from ..store.schema import read_owner
from ..warehouse.connection import Warehouse
from .address import URL_VARIABLE, warehouse_settings
from .labelled import plan_labelled
from .plan import Plan, Request
from .project_files import refuse_existing, render_settings, write_files
from .unlabelled import plan_unlabelled

Planner = Callable[[Warehouse, Request], Plan]

# For each form of the command: the options that it needs, and those that it also takes.
_FORMS: tuple[tuple[Planner, set[str], set[str]], ...] = (
    (plan_labelled, {"label"}, {"positive", "date", "treatment"}),
    (plan_unlabelled, {"event_time"}, {"amount", "features", "joins", "skip"}),
    (plan_unlabelled, {"start"}, {"end", "amount", "features", "joins"}),
)


def init(
    folder: Path,
    request: Request,
    *,
    url: str | None = None,
    schema: str | None = None,
    name: str | None = None,
    force: bool = False,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[str]:
    """Returns what to tell the user. `settings` are further keys for churn.toml, by section."""
    planner = _planner(request)
    if not force:
        refuse_existing(folder)
    address = warehouse_settings(folder, url)
    if schema:
        address = address.model_copy(update={"schema_name": schema})
    name = name or _project_name(folder)
    with closing(connect(folder, address)) as warehouse:
        read_owner(warehouse, name)  # refuses the tables of another project
        plan = planner(warehouse, request)

    section = _warehouse_section(address, from_environment=not url and bool(os.getenv(URL_VARIABLE)))
    sections = {"warehouse": section, **plan.settings}
    sections |= {key: {**sections.get(key, {}), **values} for key, values in (settings or {}).items()}
    texts = {
        SETTINGS_FILE: render_settings(name, sections, plan.sources),
        **plan.queries,
    }
    has_secret = _has_secret(section)
    kept = write_files(folder, texts, private_settings=has_secret)

    lines = [f"Wrote {', '.join(texts)} in {folder}.", *plan.notes]
    if kept:
        lines.append(f"The earlier files are kept as {', '.join(kept)}.")
    if has_secret:
        lines.append(
            f"{SETTINGS_FILE} holds the warehouse's password, so only you can read it. "
            f"Before you commit or share it, move the URL to {URL_VARIABLE}."
        )
    return [*lines, _next_step(plan)]


def _planner(request: Request) -> Planner:
    options = {option for _, needed, optional in _FORMS for option in needed | optional}
    given = {option for option in options if getattr(request, option) not in (None, ())}
    roles = (request.id, request.label, request.date, request.event_time, request.start, request.end)
    columns = [normalise(column) for column in (*roles, request.treatment) if column is not None]
    if len(set(columns)) < len(columns):
        raise UsageError(
            "Two options name the same column. The id, label, treatment and dates need their own."
        )
    for planner, needed, optional in _FORMS:
        if needed <= given <= needed | optional:
            return planner
    if len(begun := [form for form in _FORMS if form[1] <= given]) == 1:
        _, needed, optional = begun[0]
        raise UsageError(
            f"{_spelled(given - needed - optional)} cannot be used with {_spelled(needed)}, "
            f"which takes {_spelled(optional)}."
        )
    raise UsageError(
        "Say what churn is, in one of three ways: --label [--positive] [--date] [--treatment]; "
        "--event-time [--amount] [--column] [--join] [--skip]; or --start [--end] [--amount] [--column] [--join]."
    )


def _spelled(options: set[str]) -> str:
    flags = {"features": "column", "joins": "join", "event_time": "event-time"}
    return ", ".join(sorted(f"--{flags.get(option, option)}" for option in options))


def _project_name(folder: Path) -> str:
    with suppress(UsageError):  # the tables of an earlier init belong to its name
        return read_settings(folder / SETTINGS_FILE).name
    return folder.name[:100] or "churn"


def _warehouse_section(address: WarehouseSettings, from_environment: bool) -> dict[str, Any]:
    """What the environment holds stays there."""
    section = {
        "url": None if from_environment else address.url,
        "schema": address.schema_name,
        "connect_args": None if os.getenv("CHURN_WAREHOUSE__CONNECT_ARGS") else address.connect_args,
    }
    return {key: value for key, value in section.items() if value}


def _has_secret(section: Mapping[str, Any]) -> bool:
    url = section.get("url", "")
    return "connect_args" in section or (redact(url) != url and ("@" in url or "?" in url))


def _next_step(plan: Plan) -> str:
    allowed = CheckSettings(**plan.settings.get("checks", {})).max_lag_days
    if plan.newest and (dt.date.today() - plan.newest).days > allowed:
        return (
            f"Next: `churn retrain`, then `churn score --date {plan.newest}`, which is where the data ends."
        )
    return "Next: `churn retrain`, then `churn score`."
