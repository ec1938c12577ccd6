"""Run with the released code on the path: fills two projects with all that a user of the release can store."""

import datetime as dt
import sys
from pathlib import Path

import churn_jobs
from churn_jobs.demo.playback import Playback
from churn_jobs.demo.scenario import Scenario
from churn_jobs.retrain import retrain
from churn_jobs.score import score
from tests.support.commands import churn
from tests.support.projects import QUICK, trained_project

folder, undated_url, dated_url = Path(sys.argv[1]), *sys.argv[2:]
assert Path(churn_jobs.__file__).is_relative_to(Path.cwd())

retention = {"control_share": 0.2, "cooldown_days": 5, "max_contacts": 40, "customer_value": "charges"}
undated = trained_project(folder / "undated", undated_url, retention=retention).folder
churn(undated, "forget", "900007")
for day in ("2026-01-01", "2026-01-02"):
    churn(undated, "score", "--date", day)
churn(undated, "score", "--date", "2026-01-01", "--replace")
churn(undated, "checks", "accept", "row_count", "--reason", "Fewer customers", "--until", "2026-02-01")

scenario = Scenario(end=dt.date(2026, 6, 1), customers=1500)
launch = scenario.end - dt.timedelta(weeks=7)
playback = Playback.start(folder / "dated", scenario, launch, url=dated_url, settings={"model": QUICK})
retrain(playback.project, as_of=launch)
list(score(playback.project, playback.live_nights(scenario.end)))
