"""What is saved beside the models: the learned suite, the drift profile, the usual changes and the model card."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd

from churn_models import TrainingResult
from churn_models.arrays import Floats, Integers
from churn_models.bundle import Bundle
from churn_models.data.frames import column_at

from ..checks.ageing import Ageing, Steps
from ..checks.changes import CHANGES_FILE, Change, customer_changes, score_changes
from ..checks.learn_suite import SUITE_FILE, learn_column, recent_periods, suite_json
from ..checks.profiles import PROFILE_FILE, SCORE, Profile, profiles_json
from ..checks.validation import Expectation
from ..monitoring.model_card import CARD_FILE, card_markdown
from ..settings import Settings
from ..snapshot.loaded_model import id_index
from ..snapshot.stager import SAMPLE_ROWS
from ..sources.meaning import churn_meaning
from .history import History
from .newest import Newest

MOST_COMPARED_DATES, MOST_PROFILED_SCORES = 26, 100_000


def attach(
    settings: Settings, history: History, result: TrainingResult, newest: Newest | None = None
) -> None:
    bundle, weights = result.bundle, history.weights
    rows = _like_a_night(len(history.ids), weights)
    cleaned = bundle.encoder.clean(history.features).table.take(rows)
    dates = None if history.dates is None else history.dates[rows]
    periods = recent_periods(dates, cleaned.num_rows)
    steps = None if dates is None else Steps.between(id_index(history.ids.take(rows)), dates)
    suite: list[Expectation] = []
    profiles = {}
    for position, column in enumerate(bundle.encoder.columns_):
        encoded = column.encode(column_at(cleaned, position), history.days(rows))
        ageing = Ageing.find(encoded, steps) if steps and column.kind != "category" else None
        unlabelled = {newest.date: newest.matrix[:, position]} if newest else {}
        suite += learn_column(column, encoded, periods, ageing, list(unlabelled.values()))
        profiles[column.name] = Profile.learn(column, encoded, periods, dates, ageing, unlabelled)

    data = settings.data
    bundle.card["data"] = {
        "project": settings.name,
        "label": data.label,
        "meaning": churn_meaning(settings),
        "stayed": history.stayed,
        "horizon_days": data.horizon_days,
        "as_of": str(history.as_of),
        "first_date": None if dates is None else str(dates.min()),
        "last_date": None if dates is None else str(dates.max()),
        "rows_read": history.rows_read,
        "skipped": history.skipped,
        "excluded": list(data.exclude),
        "ageing": [name for name, profile in profiles.items() if profile.growth],
        "reweighted": history.weights is not None,
        "contacted": history.contacted,
        "contact_odds_ratio": history.contact_odds_ratio,
    }
    bundle.attachments |= {
        SUITE_FILE: suite_json(suite),
        PROFILE_FILE: profiles_json(profiles, _score_profile(history, result, rows, newest)),
        CHANGES_FILE: json.dumps([asdict(change) for change in _usual_changes(bundle, history)]),
        CARD_FILE: card_markdown(bundle.card),
    }


def _score_profile(
    history: History, result: TrainingResult, rows: Integers, newest: Newest | None
) -> Profile:
    if history.dates is None:
        scores = result.held_out.set_index("row")["churn_probability"].reindex(rows).dropna().to_numpy()
        return Profile.learn(SCORE, scores, [np.arange(len(scores))])
    # Not the held-out scores: a model of the older dates can spread them unlike the shipped one.
    rows = rows[np.concatenate(recent_periods(history.dates[rows], len(rows)))]
    rows = np.random.default_rng(0).permutation(rows)[:MOST_PROFILED_SCORES]
    scores, dates = history.predict(result.bundle, rows), history.dates[rows]
    unlabelled = {newest.date: newest.scores} if newest else {}
    return Profile.learn(SCORE, scores, recent_periods(dates, len(rows)), dates, unlabelled=unlabelled)


def _usual_changes(bundle: Bundle, history: History) -> Iterator[Change]:
    """How customers and their scores changed from one date of the last year to the next."""
    if history.dates is None:
        return
    periods, ids = recent_periods(history.dates, len(history.ids)), pd.Series(id_index(history.ids))
    pairs = list(itertools.pairwise(periods))
    for earlier, later in pairs[:: 1 + len(pairs) // MOST_COMPARED_DATES]:
        gap_days = (history.dates[later[0]] - history.dates[earlier[0]]).item().days
        sample = later[:: 1 + len(later) // SAMPLE_ROWS]
        shared = pd.merge(
            *(ids[rows].drop_duplicates().reset_index(name="id") for rows in (earlier, sample)), on="id"
        )
        before, after = (
            history.out_of_fold(bundle, shared[rows].to_numpy()) for rows in ("index_x", "index_y")
        )
        yield from customer_changes(len(shared), len(sample) * min(len(earlier) / len(later), 1), gap_days)
        yield from score_changes(before, after, gap_days)


def _like_a_night(rows: int, weights: Floats | None) -> Integers:
    """Row numbers, repeated by weight: a night has the contacted customers whom training had to skip."""
    if weights is None:
        return np.arange(rows)
    totals = np.cumsum(weights)
    return np.asarray(np.searchsorted(totals, (np.arange(rows) + 0.5) * totals[-1] / rows))
