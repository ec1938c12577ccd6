"""What is saved beside the models: the learned suite, the drift profile, and the model card."""

import datetime as dt

import numpy as np

from churn_models.frames import column_at
from churn_models.training import TrainingResult

from ..checks.engine import Expectation
from ..checks.learning import SUITE_FILE, learn_column, recent_periods, suite_json
from ..monitoring.drift import PROFILE_FILE, SCORE, Profile, profiles_json
from ..project import Project
from .card import CARD_FILE, card_markdown
from .history import History


def attach(project: Project, history: History, result: TrainingResult, as_of: dt.date) -> None:
    bundle, dates = result.bundle, history.dates
    cleaned = bundle.encoder.clean(history.features).table
    periods = recent_periods(dates, cleaned.num_rows)
    suite: list[Expectation] = []
    profiles = {}
    for position, column in enumerate(bundle.encoder.columns_):
        encoded = column.encode(column_at(cleaned, position), as_of if dates is None else dates)
        suite += learn_column(column, encoded, periods)
        profiles[column.name] = Profile.learn(column, encoded, periods)
    scores = result.held_out["churn_probability"].to_numpy()
    if dates is not None:
        # Those came from a model of the older dates, whose scores can be spread unlike the shipped one's.
        newest = result.held_out["row"].to_numpy()[:: 1 + len(scores) // 50_000]
        encoded = bundle.encoder.encode(cleaned.take(newest), dates[newest])
        scores = bundle.predict(encoded)["churn_probability"].to_numpy()
    score_profile = Profile.learn(SCORE, scores, [np.arange(len(scores))])

    data = project.settings.data
    bundle.card["data"] = {
        "project": project.settings.name,
        "label": data.label,
        "horizon_days": data.horizon_days,
        "as_of": str(as_of),
        "first_date": None if dates is None else str(dates.min()),
        "last_date": None if dates is None else str(dates.max()),
        "rows_read": history.rows_read,
        "skipped": history.skipped,
        "excluded": list(data.exclude),
        "reweighted": history.weights is not None,
    }
    bundle.attachments |= {
        SUITE_FILE: suite_json(suite),
        PROFILE_FILE: profiles_json(profiles, score_profile),
        CARD_FILE: card_markdown(bundle.card),
    }
