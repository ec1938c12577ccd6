"""A project on a simulation's warehouse, and its weeks played forward as live nights."""

import datetime as dt
import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..project import Project
from ..settings import DEFAULT_URL, SETTINGS_FILE, read_settings
from ..setup.init import init
from ..setup.plan import Request
from ..setup.project_files import PROJECT_FILES
from ..store.records import Flag
from ..warehouse.connection import Warehouse
from ..warehouse.user_tables import define_table, write_table
from .ownership import HEADING, NAME, TABLE, clear_earlier_demo, refuse_foreign_folder
from .scenario import HORIZON_DAYS, Scenario
from .simulation import Simulation

Sections = Mapping[str, Mapping[str, Any]]

_REQUEST = Request(
    table=TABLE.name, id="customer_id", label="churned", date="snapshot_date", horizon_days=HORIZON_DAYS
)
_EVERY_FOURTH_WEEK = """\
    -- Every fourth snapshot: those between them repeat the same departures, and only slow training down.
    AND {} % 28 < 7
"""


@dataclass(frozen=True)
class Playback:
    project: Project
    simulation: Simulation

    @classmethod
    def start(
        cls,
        folder: Path,
        scenario: Scenario,
        day: dt.date,
        *,
        url: str = DEFAULT_URL,
        settings: Sections | None = None,
    ) -> Self:
        """Simulate up to `day`, and start a project on that history. `settings` override the demo's own."""
        refuse_foreign_folder(folder)
        simulation = Simulation(scenario)
        simulation.advance_to(day)
        history = simulation.snapshots()
        with closing(Warehouse(url, folder=folder, create=True)) as warehouse:
            folder.mkdir(parents=True, exist_ok=True)
            clear_earlier_demo(folder, warehouse, history[0].schema.names)
            write_table(warehouse, TABLE, history[0].schema, history, replace=True)
            day_number = warehouse.dialect.day_number.format("t.snapshot_date")

        own, settings = _settings(scenario), settings or {}
        sections = {name: {**own.get(name, {}), **settings.get(name, {})} for name in {**own, **settings}}
        for name in PROJECT_FILES:
            (folder / name).unlink(missing_ok=True)
        init(folder, _REQUEST, url=url, name=NAME, settings=sections)
        path = folder / SETTINGS_FILE
        path.write_text(HEADING + path.read_text("utf-8"), "utf-8")
        with (folder / "sql/training.sql").open("a", encoding="utf-8") as query:
            query.write(_EVERY_FOURTH_WEEK.format(day_number))
        # The rest of the environment is meant for a real project: its warehouse, its models, its alerts.
        spark = {name: value for name, value in os.environ.items() if name.startswith("CHURN_SPARK__")}
        return cls(Project(folder, read_settings(path, spark)), simulation)

    def advance_to(self, day: dt.date) -> None:
        """Add the new snapshots, and fill in the labels that have become known."""
        since = self.simulation.today - dt.timedelta(days=HORIZON_DAYS)
        self.simulation.advance_to(day)
        batches, warehouse = self.simulation.snapshots(since), self.project.warehouse
        table = define_table(TABLE, batches[0].schema)
        with warehouse.transaction() as connection:
            connection.execute(table.delete().where(table.c.snapshot_date >= since))
            warehouse.write(connection, table, batches)

    def live_nights(self, last: dt.date) -> Iterator[dt.date]:
        """Dates for the score job. When it asks for the next, the flagged are contacted and a week passes."""
        while True:
            yield self.simulation.today
            self.simulation.contact(self._flagged())
            following = self.simulation.today + dt.timedelta(weeks=1)
            if following > last:
                return
            self.advance_to(following)

    def _flagged(self) -> list[str]:
        flags = self.project.store.find(Flag, score_date=self.simulation.today, status="flagged")
        return [str(flag.customer_id) for flag in flags]


def _settings(scenario: Scenario) -> Sections:
    return {
        "data": {"exclude": ["annual_value", "do_not_contact"]},
        "model": {"trials": 1, "epochs": 4, "max_training_rows": 20_000},
        "retention": {
            "customer_value": "annual_value",
            "offer_cost": 8,
            "acceptance_rate": 0.5,
            "max_contacts": scenario.customers // 30,
            "cooldown_days": HORIZON_DAYS - 1,
            "control_share": 0.3,
            "do_not_contact": "do_not_contact",
        },
        "monitoring": {"segments": ["plan", "contract", "region"]},
    }
