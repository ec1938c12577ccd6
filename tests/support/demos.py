"""The demo's project, quickly trained, and changes to its last snapshot."""

import datetime as dt

from churn_jobs.demo.playback import Playback
from churn_jobs.demo.scenario import Scenario
from churn_jobs.retrain import retrain
from churn_jobs.score import score
from tests.support.projects import QUICK, execute, read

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


def played_demo(folder, *, weeks, scenario=None, **settings):
    scenario = scenario or Scenario(end=END, drift_from=weeks_ago(3))
    playback = Playback.start(
        folder, scenario, weeks_ago(weeks), settings={"model": QUICK | {"epochs": 1}, **settings}
    )
    retrain(playback.project, as_of=weeks_ago(weeks))
    list(score(playback.project, playback.live_nights(END)))
    playback.project.warehouse.close()
    return playback.project


def change_last_snapshot(project, change):
    """The snapshot query then reads the changed rows, and cannot look back."""
    rows = read(project, f"SELECT * FROM demo_subscribers WHERE snapshot_date = '{END}'").drop(
        columns="churned"
    )
    execute(project, "DROP TABLE IF EXISTS changed")
    with project.warehouse.transaction() as connection:
        change(rows).to_sql("changed", connection, index=False)
    (project.folder / "sql/snapshot.sql").write_text("SELECT * FROM changed")
