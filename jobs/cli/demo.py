"""The demo from start to finish: simulate a history, train on it, then live through the weeks since."""

import datetime as dt
import os
import shlex
from pathlib import Path

from ..console import only_warnings, say, stage
from ..demo.playback import Playback
from ..demo.scenario import Scenario
from ..project import Project
from ..report import write_report
from ..retrain import retrain
from ..score import ScoredNight, score
from ..settings import DEFAULT_URL
from ..setup.address import URL_VARIABLE
from ..store.records import Effect
from .summaries import show_retrained, show_riskiest

LIVE_WEEKS = 12
DRIFT_WEEKS = 3


def run_demo(folder: Path, *, customers: int, url: str | None) -> None:
    today = dt.datetime.now(dt.UTC).date()  # as the project will tell it
    launch = today - dt.timedelta(weeks=LIVE_WEEKS)
    scenario = Scenario(end=today, customers=customers, drift_from=today - dt.timedelta(weeks=DRIFT_WEEKS))

    say(f"All data here is simulated: about {customers:,} subscribers of an invented streaming service.")
    with stage("Simulating the history"):
        playback = Playback.start(folder, scenario, launch, url=url or DEFAULT_URL)
    project = playback.project

    say(f"\nTraining on the weekly snapshots up to {launch}, with a short search.")
    show_retrained(retrain(project, as_of=launch))

    say("\nScoring each week since. Flagged customers get an offer; a control group does not.")
    with only_warnings():  # six timings a week would bury the results
        for night in score(project, playback.live_nights(today)):
            say(_describe(night))

    _show_effect(project)
    show_riskiest(project)
    _show_next_steps(project, write_report(project))


def _describe(night: ScoredNight) -> str:
    flagged, control = (night.statuses.get(status, 0) for status in ("flagged", "control"))
    drift = f"; drift in {', '.join(night.drifted)}" if night.drifted else ""
    return f"  {night.date}: {night.rows_scored:,} scored, {flagged:,} flagged, {control:,} control{drift}"


def _show_effect(project: Project) -> None:
    if effect := project.store.first(Effect):
        say(
            f"\nOf those flagged, {effect.flagged_churn_rate:.1%} left; of the control group, "
            f"{effect.control_churn_rate:.1%} (95% interval of the difference: "
            f"{100 * effect.effect_low:.1f} to {100 * effect.effect_high:.1f} points)."
        )


def _show_next_steps(project: Project, report: Path) -> None:
    say(f"The report:    {report}")
    say(f"The scores:    the view churn_current in {project.warehouse.label}")
    say(f"Then try:      churn status --project {shlex.quote(str(project.folder))}")
    if os.getenv(URL_VARIABLE):
        say(f"The demo ignored {URL_VARIABLE}, but other commands follow it. Unset it to stay in the demo.")
