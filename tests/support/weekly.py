"""A project on a labelled table of weekly snapshots, its weeks played as live nights, and changes to the last."""

import datetime as dt
from contextlib import closing

from churn_jobs.demo import playback
from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_jobs.score import score
from churn_jobs.settings import DEFAULT_URL
from churn_jobs.setup.init import init
from churn_jobs.setup.plan import Request
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.user_tables import TableName, define_table, write_table
from tests.support.projects import QUICK, execute, read
from tests.support.subscribers import HORIZON_DAYS, Scenario, Simulation

TABLE = TableName(None, "subscribers")
END = dt.date(2026, 6, 1)
BEHAVIOUR = [
    "hours_watched_28d",
    "hours_change_pct",
    "days_since_login",
    "support_tickets_90d",
    "failed_payments_90d",
    "buffering_minutes",
    "satisfaction",
]


def weeks_ago(weeks):
    return END - dt.timedelta(weeks=weeks)


class Playback(playback.Playback):
    @classmethod
    def start(cls, folder, scenario, day, *, settings):
        simulation = Simulation(scenario)
        simulation.advance_to(day)
        history = simulation.snapshots()
        with closing(Warehouse(DEFAULT_URL, folder=folder, create=True)) as warehouse:
            write_table(warehouse, TABLE, history[0].schema, history)
            day_number = warehouse.dialect.day_number.format("t.snapshot_date")
        own = {
            "data": {"exclude": ["annual_value", "do_not_contact"]},
            "model": {"max_training_rows": 20_000},
            "retention": {
                "customer_value": "annual_value",
                "offer_cost": 8,
                "acceptance_rate": 0.5,
                "max_contacts": scenario.customers // 30,
                "cooldown_days": HORIZON_DAYS - 1,
                "control_share": 0.3,
                "control_salt": "Demo (simulated data)",
                "do_not_contact": "do_not_contact",
            },
            "monitoring": {"segments": ["plan", "contract", "region"]},
        }
        request = Request(
            table=TABLE.name,
            id="customer_id",
            label="churned",
            date="snapshot_date",
            horizon_days=HORIZON_DAYS,
        )
        init(
            folder,
            request,
            name="weekly",
            settings={name: own[name] | settings.get(name, {}) for name in own},
        )
        with (folder / "sql/training.sql").open("a") as query:
            query.write(f"    AND {day_number} % 28 < 7\n")  # the weeks between repeat the same departures
        return cls(Project.open(folder), simulation)

    def advance_to(self, day):
        """Add the new snapshots, and fill in the labels that have become known."""
        since = self.simulation.today - dt.timedelta(days=HORIZON_DAYS)
        self.simulation.advance_to(day)
        batches, warehouse = self.simulation.snapshots(since), self.project.warehouse
        table = define_table(TABLE, batches[0].schema)
        with warehouse.transaction() as connection:
            connection.execute(table.delete().where(table.c.snapshot_date >= since))
            warehouse.write(connection, table, batches)


def played_weeks(folder, *, weeks, scenario=None, **settings):
    scenario = scenario or Scenario(end=END, drift_from=weeks_ago(3))
    played = Playback.start(
        folder, scenario, weeks_ago(weeks), settings={"model": QUICK | {"epochs": 1}, **settings}
    )
    retrain(played.project, as_of=weeks_ago(weeks))
    list(score(played.project, played.live_nights(END)))
    played.project.warehouse.close()
    return played.project


def change_last_snapshot(project, change):
    """The snapshot query then reads the changed rows, and cannot look back."""
    rows = read(project, f"SELECT * FROM subscribers WHERE snapshot_date = '{END}'").drop(columns="churned")
    execute(project, "DROP TABLE IF EXISTS changed")
    with project.warehouse.transaction() as connection:
        change(rows).to_sql("changed", connection, index=False)
    (project.folder / "sql/snapshot.sql").write_text("SELECT * FROM changed")
