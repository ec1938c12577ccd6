"""A project on a simulation's raw tables, and its weeks played forward as live nights."""

import datetime as dt
import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from ..project import Project
from ..settings import DEFAULT_URL, SETTINGS_FILE, read_settings
from ..setup.add import add
from ..setup.declare import SourceRequest
from ..setup.init import init
from ..setup.plan import Request
from ..setup.project_files import PROJECT_FILES
from ..store.records import Flag
from ..warehouse.connection import Warehouse
from ..warehouse.user_tables import define_table, write_table
from .ownership import HEADING, NAME, clear_earlier_demo, refuse_foreign_folder, table_name
from .simulation import HORIZON_WEEKS, Simulation

FIRST_CONTROL_SHARE, SECOND_CONTROL_SHARE = 0.5, 0.2

_SUBSCRIPTIONS = Request(
    table="demo_subscriptions",
    id="customer_id",
    start="started_on",
    end="ended_on",
    amount="monthly_fee",
    features=("plan",),
    horizon_days=7 * HORIZON_WEEKS,
)
_SOURCES = {
    "sessions": SourceRequest(table="demo_sessions", id="customer_id", time="watched_on"),
    "tickets": SourceRequest(table="demo_tickets", id="customer_id", time="opened_on"),
    "accounts": SourceRequest(
        table="demo_accounts", id="customer_id", columns=("region", "channel", "do_not_contact", "email")
    ),
}


@dataclass(frozen=True)
class Playback:
    project: Project
    simulation: Simulation

    @classmethod
    def start(cls, folder: Path, simulation: Simulation, day: dt.date, url: str = DEFAULT_URL) -> Self:
        """Simulate up to `day`, and start a project on that history, as `churn init` and `churn add` do."""
        refuse_foreign_folder(folder)
        tables = simulation.advance_to(day) | simulation.overwritten_tables()
        with closing(Warehouse(url, folder=folder, create=True)) as warehouse:
            folder.mkdir(parents=True, exist_ok=True)
            clear_earlier_demo(folder, warehouse, {name: rows.column_names for name, rows in tables.items()})
            _replace(warehouse, tables)

        for name in PROJECT_FILES:
            (folder / name).unlink(missing_ok=True)
        init(folder, _SUBSCRIPTIONS, url=url, name=NAME, settings=_settings(int(simulation.subscribed.sum())))
        path = folder / SETTINGS_FILE
        path.write_text(HEADING + path.read_text("utf-8"), "utf-8")
        for name, request in _SOURCES.items():
            with closing(_open(folder)) as project:
                add(project, request, name)
        return cls(_open(folder), simulation)

    def advance_to(self, day: dt.date) -> None:
        warehouse = self.project.warehouse
        for name, rows in self.simulation.advance_to(day).items():
            with warehouse.transaction() as connection:
                warehouse.write(connection, define_table(table_name(name), rows.schema), rows.to_batches())
        _replace(warehouse, self.simulation.overwritten_tables())

    def live_nights(self, last: dt.date) -> Iterator[dt.date]:
        """Dates for the score job. When it asks for the next, the flagged are contacted and a week passes."""
        while True:
            yield self.simulation.today
            self.simulation.contact(self.flagged_on(self.simulation.today))
            following = self.simulation.today + dt.timedelta(weeks=1)
            if following > last:
                return
            self.advance_to(following)

    def flagged_on(self, day: dt.date) -> list[str]:
        return [
            str(flag.customer_id) for flag in self.project.store.find(Flag, score_date=day, status="flagged")
        ]

    def with_second_campaign(self) -> Self:
        """Another control share starts a new campaign."""
        path, line = self.project.folder / SETTINGS_FILE, "control_share = {}".format
        text = path.read_text("utf-8").replace(line(FIRST_CONTROL_SHARE), line(SECOND_CONTROL_SHARE))
        path.write_text(text, "utf-8")
        self.project.close()
        return replace(self, project=_open(self.project.folder))


def _replace(warehouse: Warehouse, tables: Mapping[str, pa.Table]) -> None:
    for name, rows in tables.items():
        write_table(warehouse, table_name(name), rows.schema, rows.to_batches(), replace=True)


def _open(folder: Path) -> Project:
    """The rest of the environment is meant for a real project: its warehouse, its models, its alerts."""
    spark = {name: value for name, value in os.environ.items() if name.startswith("CHURN_SPARK__")}
    return Project(folder, read_settings(folder / SETTINGS_FILE, spark))


def _settings(customers: int) -> dict[str, dict[str, Any]]:
    return {
        "data": {"keep": ["sessions_buffering_minutes_last"]},
        "model": {"trials": 0, "epochs": 2, "resampling": "none", "max_training_rows": 25_000},
        "retention": {
            "currency": "$",
            "offer_cost": 1,
            "acceptance_rate": 0.5,
            "max_contacts": customers // 20,
            "cooldown_days": 7 * HORIZON_WEEKS - 1,
            "control_share": FIRST_CONTROL_SHARE,
            "do_not_contact": "do_not_contact",
            "pass_through": ["email"],
        },
        "monitoring": {"segments": ["plan", "channel", "region"]},
    }
