"""`churn status`: are the scores fresh, did the last runs work, and is retraining due?"""

import datetime as dt
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..project import Project
from ..settings import ScheduleSettings
from ..settings.crontab import Crontab
from ..sources.meaning import churn_meaning
from ..store import Store
from ..store.records import Drift, Model, Night, Performance
from ..warehouse.types import now

CALIBRATION_TOLERANCE = 0.25  # of the realised churn rate
_RUN_FIELDS = ("run_id", "score_date", "status", "started_at", "finished_at", "error")


@dataclass(frozen=True)
class Health:
    project: str
    stale: bool
    latest_date: dt.date | None
    due_date: dt.date
    customers: int | None
    flagged: int | None
    champion: int | None
    churn_means: str
    last_runs: dict[str, dict[str, Any]]
    problems: list[str]
    retrain_reasons: list[str]


def health(project: Project) -> Health:
    night, model = project.store.nights.latest(), project.store.registry.champion()
    due = latest_due_date(project.settings.schedule, now())
    runs = {job: run for job in ("score", "retrain") if (run := project.store.runs.latest(job))}
    # A date scored ahead by mistake must not hide that the nights have stopped.
    to_date = project.store.nights.latest(before=project.today() + dt.timedelta(1))
    stale = to_date is None or to_date.score_date < due

    problems = []
    if model is None:
        problems.append("No model has been promoted. Run `churn retrain`.")
    if stale:
        latest = f"The latest scores are for {to_date.score_date}" if to_date else "No scores are published"
        problems.append(f"{latest}, and those for {due} are due.")
    if night and night.score_date > project.today():
        problems.append(
            f"churn_current shows {night.score_date}, in the future. `churn unpublish` removes it."
        )
    problems += [f"The last {job} run: {run.error}" for job, run in runs.items() if run.error]
    return Health(
        project=project.settings.name,
        stale=stale,
        latest_date=night.score_date if night else None,
        due_date=due,
        customers=night.customers if night else None,
        flagged=night.flagged if night else None,
        champion=model.model_version if model else None,
        churn_means=churn_meaning(project.settings, model.horizon_days if model else None),
        last_runs={job: {name: getattr(run, name) for name in _RUN_FIELDS} for job, run in runs.items()},
        problems=problems,
        retrain_reasons=list(_retrain_reasons(project, model, night)) if model else [],
    )


def latest_due_date(schedule: ScheduleSettings, now: dt.datetime) -> dt.date:
    """The newest date that should be published by now, even if its last retry ran to the time limit."""
    allowance = dt.timedelta(minutes=schedule.deadline_minutes + schedule.time_limit_minutes)
    return Crontab(schedule.score, schedule.timezone).last_fire(now.astimezone(dt.UTC) - allowance).day


def drifted_features(store: Store, night: Night | None) -> list[str]:
    rows = store.find(Drift, order_by="-psi", run_id=night.run_id, drifted=True) if night else []
    return [row.feature for row in rows]


def _retrain_reasons(project: Project, model: Model, night: Night | None) -> Iterator[str]:
    age, limit = (now() - model.trained_at).days, project.settings.monitoring.max_model_age_days
    if age > limit:
        yield f"The model is {age} days old, and monitoring.max_model_age_days is {limit}."
    store, version = project.store, model.model_version
    if night and night.model_version == version and (features := drifted_features(store, night)):
        yield f"Drift since training in: {', '.join(features[:8])}{', and more' * (len(features) > 8)}."

    latest = store.first(Performance, order_by="-score_date", model_version=version, model="blend")
    if latest is None or latest.auc is None:
        return
    # Each must be more than the noise of one date's churners.
    fewer = min(latest.churners, latest.customers - latest.churners)
    # Without the contacted, who are the riskiest, even a perfect model has a lower AUC.
    expected, source = (
        (latest.expected_auc or 0, "for the untreated") if latest.contacted else (model.auc, "at training")
    )
    if latest.auc + 2 * math.sqrt(latest.auc * (1 - latest.auc) / fewer) < expected - (
        model.auc - model.auc_low
    ):
        yield f"Realised AUC for {latest.score_date} was {latest.auc:.3f}, against {expected:.3f} expected {source}."
    tolerance = latest.churn_rate * max(CALIBRATION_TOLERANCE, 3 / math.sqrt(latest.churners))
    if abs(latest.predicted_rate - latest.churn_rate) > tolerance:
        yield (
            f"For {latest.score_date} the model predicted {latest.predicted_rate:.1%} churn, "
            f"and it was {latest.churn_rate:.1%}."
        )
