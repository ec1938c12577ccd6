"""`churn status`: are the scores fresh, did the last runs work, and is retraining due?"""

import datetime as dt
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from . import registry
from .nights import drifted_features, latest_night
from .project import Project
from .scheduling.calendar import latest_due_date
from .warehouse.types import now

CALIBRATION_TOLERANCE = 0.25  # of the realised churn rate


@dataclass(frozen=True)
class Health:
    project: str
    stale: bool
    latest_date: dt.date | None
    due_date: dt.date
    customers: int | None
    flagged: int | None
    champion: int | None
    last_runs: dict[str, dict[str, Any]]
    problems: list[str]
    retrain_reasons: list[str]


def health(project: Project) -> Health:
    night, model = latest_night(project), registry.champion(project)
    due = latest_due_date(project.settings.schedule, now())
    runs = {job: run for job in ("score", "retrain") if (run := _last_run(project, job))}
    # A date scored ahead by mistake must not hide that the nights have stopped.
    to_date = latest_night(project, before=project.today() + dt.timedelta(1))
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
    problems += [f"The last {job} run: {run['error']}" for job, run in runs.items() if run["error"]]
    return Health(
        project=project.settings.name,
        stale=stale,
        latest_date=night and night.score_date,
        due_date=due,
        customers=night and night.customers,
        flagged=night and night.flagged,
        champion=model and model.model_version,
        last_runs=runs,
        problems=problems,
        retrain_reasons=list(_retrain_reasons(project, model, night)) if model else [],
    )


def _last_run(project: Project, job: str) -> dict[str, Any] | None:
    runs = project.tables.runs
    columns = (
        runs.c[name] for name in ("run_id", "score_date", "status", "started_at", "finished_at", "error")
    )
    run = project.warehouse.row(
        sa.select(*columns).where(runs.c.job == job).order_by(runs.c.started_at.desc()).limit(1)
    )
    return dict(run._mapping) if run else None


def _retrain_reasons(project: Project, model: Any, night: Any) -> Iterator[str]:
    age, limit = (now() - model.trained_at).days, project.settings.monitoring.max_model_age_days
    if age > limit:
        yield f"The model is {age} days old, and monitoring.max_model_age_days is {limit}."
    if (
        night
        and night.model_version == model.model_version
        and (features := drifted_features(project, night))
    ):
        yield f"Drift since training in: {', '.join(features[:8])}{', and more' * (len(features) > 8)}."

    performance = project.tables.performance
    own = sa.select(performance).where(
        performance.c.model_version == model.model_version, performance.c.model == "blend"
    )
    latest = project.warehouse.row(own.order_by(performance.c.score_date.desc()).limit(1))
    if latest is None or latest.auc is None:
        return
    # Each must be more than the noise of one date's churners.
    fewer = min(latest.churners, latest.customers - latest.churners)
    # Without the contacted, who are the riskiest, even a perfect model has a lower AUC.
    expected, source = (
        (latest.expected_auc, "for the untreated") if latest.contacted else (model.auc, "at training")
    )
    if latest.auc + 2 * math.sqrt(latest.auc * (1 - latest.auc) / fewer) < expected - (
        model.auc - model.auc_low
    ):
        yield f"Realised AUC for {latest.score_date} was {latest.auc:.3f}, against {expected:.3f} expected {source}."
    tolerance = latest.churn_rate * max(CALIBRATION_TOLERANCE, 3 / math.sqrt(latest.churners))
    if abs(latest.predicted_rate - latest.churn_rate) > tolerance:
        yield (
            f"For {latest.score_date} the model predicted {latest.predicted_rate:.1%} churn, "
            f"and {latest.churn_rate:.1%} left."
        )
