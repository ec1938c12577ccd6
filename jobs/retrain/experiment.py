"""Finds the project's randomised experiments, and learns from them whom a contact keeps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from churn_models import TrainingResult
from churn_models.arrays import sorted_known
from churn_models.bundle import Bundle
from churn_models.data.frames import column_at
from churn_models.data.rows import hash_ids
from churn_models.errors import DataError
from churn_models.uplift.assignment import require_random
from churn_models.uplift.experiment import Experiment, require_enough
from churn_models.uplift.fitting import fit_uplift
from churn_models.uplift.support import DAYS_OF_AGEING

from ..checks.ageing import Ageing, Steps
from ..errors import DataRefused, UsageError
from ..project import Project
from ..snapshot.loaded_model import id_index
from .campaigns import campaign_trial, finished_members
from .history import History
from .trial import Trial

QUOTED_SHARE = 0.3


def attach_uplift(project: Project, history: History, result: TrainingResult) -> None:
    """An experiment that cannot be used does not stop the retrain. The card says why."""
    bundle, members = result.bundle, finished_members(project, history.as_of)
    parts, problems = [], []
    if history.trial:
        parts.append(_experiment(history.trial, history, bundle))
    if len(members):
        try:
            if not parts:  # before any query is run
                flagged = members["arm"].to_numpy() == "flagged"
                require_enough(hash_ids(column_at(members, 0)), flagged, members["churned"].to_numpy())
            own = _experiment(campaign_trial(project, members, bundle, history.as_of), history, bundle)
            require_random(own, bundle.encoder.names_, "As the queries now show it, the campaign's contact")
            parts.append(own)
        except (DataError, DataRefused, UsageError) as error:
            problems.append(str(error))
    figures: dict[str, Any] = {}
    if parts:
        experiment = Experiment.pooled(parts)
        try:
            require_enough(experiment.customers, experiment.treated, experiment.churned)
        except DataError as error:
            problems = [str(error), *problems]
        else:
            slack = _calendar_slack(history, bundle)
            model, figures = fit_uplift(experiment, slack=slack, seed=project.settings.model.seed)
            bundle.attachments |= model.to_attachments()
    if figures or problems:
        summary = [_summary(figures), *problems] if figures else [*problems, "The list is ranked by risk."]
        bundle.card["uplift"] = {"summary": " ".join(summary), **figures}


def _experiment(trial: Trial, history: History, bundle: Bundle) -> Experiment:
    """Both arms get their risk from the fold models, so that it cannot tell the arm."""
    rows = trial.encoded(bundle.encoder, history.settings)
    risk = bundle.predict(rows.matrix, rows.folds, trial.days)["churn_probability"].to_numpy()
    return Experiment.of(rows, trial.churned, risk)


def _calendar_slack(history: History, bundle: Bundle) -> dict[int, float]:
    """By column, how far the passing of time alone may move it."""
    columns = bundle.encoder.columns_
    slack = {place: float(DAYS_OF_AGEING) for place, column in enumerate(columns) if column.kind == "date"}
    if history.dates is None:
        return slack
    steps, cleaned = (
        Steps.between(id_index(history.ids), history.dates),
        bundle.encoder.clean(history.features),
    )
    for place, column in enumerate(columns):
        values = column.encode(column_at(cleaned.table, place), history.dates)
        by_date = pd.Series(values).groupby(history.dates)
        if by_date.min().equals(by_date.max()):  # the same for everyone, like the month
            slack[place] = np.inf
        elif column.kind == "number" and (ageing := Ageing.find(values, steps)):
            slack[place] = DAYS_OF_AGEING * abs(ageing.per_day(float(np.median(sorted_known(values)))))
    return slack


def _summary(figures: Mapping[str, Any]) -> str:
    verb, sign = ("lowered", 100) if figures["average_effect"]["value"] >= 0 else ("raised", -100)
    low, effect, high = sorted(sign * value for value in figures["average_effect"].values())
    sentences = [
        f"Among {figures['treated']:,} treated and {figures['control']:,} control rows, a contact {verb} churn by "
        f"{effect:.2f} points on average (95% interval {low:.2f} to {high:.2f})"
        + (", which may be chance." if figures["saved_share"] is None else ".")
    ]
    if figures["beats_risk"]:
        curve = figures["curve"]
        point = curve["share"].index(QUOTED_SHARE)
        by_effect, by_risk = (100 * curve[order][point] / QUOTED_SHARE for order in ("uplift", "risk"))
        sentences.append(
            f"The list is ranked by effect, which beats ranking by risk on held-out rows. A contact lowered churn by "
            f"{by_effect:.2f} points in the top {QUOTED_SHARE:.0%} by effect, and by {by_risk:.2f} in the top "
            f"{QUOTED_SHARE:.0%} by risk."
        )
    else:
        sentences.append(
            "Held-out rows do not show that ranking by effect is better, so the list is ranked by risk, and each "
            "customer's uplift is shrunk toward that average."
        )
    if share := figures["backfire_share"]:
        sentences.append(f"Contact drives away customers like {share:.0%} of these. They are never flagged.")
    return " ".join(sentences)
