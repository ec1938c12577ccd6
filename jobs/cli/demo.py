"""The demo from start to finish: raw tables, a campaign ranked by risk, and a second one ranked by effect."""

import copy
import datetime as dt
import os
import shlex
import shutil
import sys
from pathlib import Path

from ..console import only_warnings, say, stage
from ..demo.comparison import Comparison, compare_with_risk
from ..demo.playback import Playback
from ..demo.simulation import Simulation
from ..project import Project
from ..report import write_report
from ..retrain import retrain
from ..score import ScoredNight, score
from ..settings import DEFAULT_URL
from ..setup.address import URL_VARIABLE
from .summaries import show_effect, show_list, show_retrained

FIRST_CAMPAIGN_WEEKS_AGO, SECOND_CAMPAIGN_WEEKS_AGO = 14, 5


def run_demo(folder: Path, *, customers: int, url: str | None) -> None:
    today = dt.datetime.now(dt.UTC).date()  # as the project will tell it
    first, second = (
        today - dt.timedelta(weeks=weeks) for weeks in (FIRST_CAMPAIGN_WEEKS_AGO, SECOND_CAMPAIGN_WEEKS_AGO)
    )
    say(f"All data here is simulated: about {customers:,} subscribers of an invented streaming service.")
    with stage("Simulating tables of subscriptions, accounts, sessions and tickets"):
        playback = Playback.start(folder, Simulation(today, customers), first, url or DEFAULT_URL)

    say(f"\nTraining on those tables as of {first}, with no SQL written and the quickest settings.")
    show_retrained(retrain(playback.project, as_of=first))
    say(
        "\nThe first campaign calls those with most value at risk, and leaves half of them alone as controls."
    )
    _score_weeks(playback, second - dt.timedelta(weeks=1))

    playback.advance_to(second)
    say(f"\nTraining again as of {second}, which also learns from that campaign whom a call keeps.")
    show_retrained(retrain(playback.project, as_of=second))
    playback, before = playback.with_second_campaign(), copy.deepcopy(playback.simulation)
    say("\nThe second campaign:")
    if _score_weeks(playback, today).by_effect:
        _show_comparison(compare_with_risk(playback, before))
    else:
        say("It was ranked by risk too: more customers (--customers) would show whom a call keeps.")

    show_list(playback.project)
    _show_next_steps(playback.project, write_report(playback.project))


def _score_weeks(playback: Playback, last: dt.date) -> ScoredNight:
    with only_warnings():  # six timings a week would bury the results
        for night in score(playback.project, playback.live_nights(last)):
            say(_describe(night))
    show_effect(playback.project)
    return night


def _describe(night: ScoredNight) -> str:
    flagged, control = (night.statuses.get(status, 0) for status in ("flagged", "control"))
    drift = f"; drift in {', '.join(night.drifted)}" if night.drifted else ""
    return f"  {night.date}: {night.rows_scored:,} scored, {flagged:,} flagged, {control:,} control{drift}"


def _show_comparison(kept: Comparison) -> None:
    gain = kept.by_effect - kept.by_risk
    say(
        f"\nRanked by effect, its first {kept.contacts:,} calls kept ${kept.by_effect:,.0f} of yearly fees. In a copy "
        f"of the simulation, as many calls ranked by risk kept ${kept.by_risk:,.0f}. "
        f"The gain is {gain:,.0f} (95% interval: {gain - kept.margin:,.0f} to {gain + kept.margin:,.0f})."
    )


def _show_next_steps(project: Project, report: Path) -> None:
    say(f"The report:    {report}")
    say(f"The scores:    the view churn_current in {project.warehouse.label}")
    say(f"Then try:      cd {shlex.quote(str(project.folder))}, and churn export, churn sql or churn status")
    if not shutil.which("churn"):  # as after `make demo`
        say(f"To find churn: source {shlex.quote(str(Path(sys.executable).with_name('activate')))}")
    if os.getenv(URL_VARIABLE):
        say(f"The demo ignored {URL_VARIABLE}, but other commands follow it. Unset it to stay in the demo.")
