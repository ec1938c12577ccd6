"""Who really churned after each replayed night. Only this step reads the warehouse as of today."""

import datetime as dt
from dataclasses import replace

import pandas as pd

from ..monitoring.outcomes import read_outcomes
from ..snapshot.labels import is_mature
from .figures import figures_of
from .replay import Replay
from .results import ReplayedDate


def add_outcomes(
    replay: Replay, dates: list[ReplayedDate], data_ends: dt.date
) -> tuple[list[ReplayedDate], pd.DataFrame]:
    """The dates with their figures, and all the contacts."""
    project, store, lists = replay.past.real, replay.past.store, replay.lists
    horizon = project.settings.data.horizon_days or 0
    mature = {
        night: horizon for night in store.nights.all() if is_mature(night.snapshot_date, horizon, data_ends)
    }
    measured = {
        night.score_date: lists.with_outcomes(night.score_date, outcomes)
        for night, outcomes in read_outcomes(project.queries, store.id_type, mature, data_ends, lists.folder)
    }
    with_figures, contacts = [], []
    for one in dates:
        if not one.refusal:
            rows, aucs = measured.get(one.date) or lists.with_outcomes(one.date, None)
            contacts.append(rows)
            figures = figures_of(rows.assign(repeat=False))
            one = replace(one, has_outcome=one.date in measured, lists=figures, auc=aucs)
        with_figures.append(one)
    return with_figures, pd.concat(contacts, ignore_index=True)
