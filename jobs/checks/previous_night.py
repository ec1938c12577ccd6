"""Checks a snapshot against the night before it, customer by customer: expectations/changes.json."""

import datetime as dt
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn_models.arrays import Floats
from churn_models.data.frames import column_at, stack
from churn_models.data.values import as_dates
from churn_models.errors import BundleError, DataError

from ..console import log
from ..errors import ChurnError
from ..project import Project
from ..snapshot.extract import Snapshot
from ..snapshot.loaded_model import LoadedModel, id_index, predict
from ..snapshot.stager import SAMPLE_ROWS
from ..store import Store
from ..store.arrow import as_ids
from ..store.records import Check, Model, NightChange, Run
from .changes import (
    CHANGES_FILE,
    DEPENDS_ON_THE_MODEL,
    RULES,
    Change,
    customer_changes,
    limit_for,
    score_changes,
)
from .night import allowed_dates
from .profiles import PROFILE_FILE, read_profiles
from .validation import check_figures

RECENT_NIGHTS, LEAST_MARKED = 100, 10
LIKE_TRAINING = 0.15  # the largest gap between two cumulative distributions
# Two models agree on little more than the direction. Shuffled rows correlate under 0.1.
OTHER_MODELS_LIMITS = {"score_correlation": 0.85, "score_level": 1e9, "score_jumps": 1}


@dataclass(frozen=True)
class Previous:
    """Scores to compare with: those of the night before, or else of the last date of a model's history."""

    date: dt.date  # of its data
    customers: int
    model_version: int
    fingerprint: str | None
    probabilities: Callable[[pa.Array], pa.Table]  # id and probability, at least of the given ids
    columns: list[str]  # of the model that gave them


def find_previous(store: Store, model: LoadedModel, date: dt.date) -> Previous | None:
    if night := store.nights.latest(date, pruned=False):
        scores = partial(store.nights.probabilities, night.score_date)
        if not store.first(Run, run_id=night.run_id):
            log.warning(
                "The state has no record of the run that published %s. Unless it was restored from a backup, "
                "another host has its own copy: give every host the same state.url.",
                night.score_date,
            )
        earlier = store.first(Model, model_version=night.model_version)
        columns = earlier.read_card()["columns"] if earlier else []
        return Previous(
            night.snapshot_date, night.customers, night.model_version, night.fingerprint, scores, columns
        )
    last = model.record.trained_through
    if not (last and last < date and _history(model)):
        return None
    rows = store.registry.training_rows(model.record, "customer_id held_out_probability row_date")
    rows = rows.filter(pc.equal(rows["row_date"], last))
    return Previous(last, rows.num_rows, model.record.model_version, None, lambda _: rows, [])


def check_changes(
    project: Project, snapshot: Snapshot, previous: Previous | None, model: LoadedModel
) -> tuple[list[Check], list[NightChange]]:
    """The checks, and the changes that later nights should learn from."""
    date, settings, one_model = snapshot.date, project.settings, True
    gap = max(((snapshot.data_date or date) - previous.date).days, 0) if previous else 0
    changes = [*_rows_of_other_dates(project, snapshot), *_lost_opt_outs(project, snapshot, gap)]
    figures: dict[str, Any] = dict.fromkeys(RULES) | {
        "earlier": previous and previous.date,
        "date": date,
        "id": settings.data.id,
        "date_column": settings.data.date,
        "opt_out_column": settings.retention.do_not_contact,
    }
    if previous and snapshot.rows:
        before, after, most_shared, one_model = _sampled_scores(project.store, snapshot, previous, model)
        changes += [*customer_changes(len(before), most_shared, gap), *score_changes(before, after, gap)]
        figures |= {"mean_before": before.mean(), "mean_after": after.mean()} if len(before) else {}
    nights = _recent_changes(project.store, date, previous.model_version if previous else None)
    failed_on = _first_failures(project.store, previous.date, date) if previous else {}
    for change in changes:
        # A fault must not pass by waiting, so a check that has failed keeps the gap that it had then.
        name, first_failed = change.measure, failed_on.get(change.measure, date)
        allowed_gap = change.gap_days - (date - first_failed).days
        limit = limit_for(replace(change, gap_days=allowed_gap), nights, _history(model))
        limit = limit if one_model else max(limit, OTHER_MODELS_LIMITS.get(name, 0))
        figures |= {
            name: change.size - limit,
            f"{name}_size": change.size,
            f"{name}_rest": 1 - change.size,
            f"{name}_limit": limit,
            f"{name}_least": 1 - limit,
            f"{name}_customers": change.customers,
            f"{name}_kept": round((1 - change.size) * change.customers),
        }
    # An unchanged snapshot, or another model's scores, say nothing of what is usual.
    kept = changes if one_model and not (previous and previous.fingerprint == snapshot.fingerprint) else []
    records = [
        NightChange(score_date=date, measure=one.measure, gap_days=one.gap_days, size=one.size)
        for one in kept
    ]
    return check_figures("changes", figures), records


def _history(model: LoadedModel) -> list[Change]:
    return [Change(**change) for change in json.loads(model.bundle.attachments.get(CHANGES_FILE, "[]"))]


def _recent_changes(store: Store, date: dt.date, version: int | None) -> list[Change]:
    """How much scores move depends on the model, so the moves under other models do not count."""
    nights = [night for night in store.nights.all() if night.score_date < date][-RECENT_NIGHTS:]
    versions = {night.score_date: night.model_version for night in nights}
    return [
        Change(row.measure, row.size, row.gap_days)
        for row in store.find(NightChange)
        if row.score_date in versions
        and (row.measure not in DEPENDS_ON_THE_MODEL or versions[row.score_date] == version)
    ]


def _first_failures(store: Store, after: dt.date, before: dt.date) -> dict[str, dt.date]:
    """By check, the first date between the two whose score run it stopped."""
    runs = store.find(Run, order_by="-score_date", limit=RECENT_NIGHTS, job="score", status="failed")
    return {
        check.check_name: run.score_date
        for run in runs
        if run.score_date and after < run.score_date < before
        for check in store.find(Check, run_id=run.run_id, success=False, accepted=False)
    }


def _rows_of_other_dates(project: Project, snapshot: Snapshot) -> Iterator[Change]:
    """If the newest date is out of range too, `fresh` says so."""
    first, last = allowed_dates(project, snapshot.date)
    if snapshot.data_date and first <= snapshot.data_date <= last:
        sql = "SELECT count(data_date), count(*) FILTER (data_date NOT BETWEEN $first AND $last) FROM staged"
        rows, outside = snapshot.scratch.query(sql, staged=snapshot.staged, first=first, last=last).row()
        yield Change("fresh_rows", outside / rows, 0, rows)


def _lost_opt_outs(project: Project, snapshot: Snapshot, gap_days: int) -> Iterator[Change]:
    """Of all who were marked, and not of a sample: marks can be rare. A date's first run counts if none is older."""
    nights, scratch = project.store.nights, snapshot.scratch
    night = nights.latest(snapshot.date, pruned=False) or nights.on(snapshot.date)
    if project.settings.retention.do_not_contact and night and night.opted_out >= LEAST_MARKED:
        marked = nights.scores(night.score_date, "customer_id", contactable=False, already_churned=False)
        sql = (
            "SELECT count(*), count(*) FILTER (contactable) FROM staged SEMI JOIN marked USING (customer_id)"
        )
        rows, lost = scratch.query(sql, staged=snapshot.staged, marked=scratch.table(marked)).row()
        if rows >= LEAST_MARKED:
            yield Change("do_not_contact", lost / rows, gap_days, rows)


def _sampled_scores(
    store: Store, snapshot: Snapshot, previous: Previous, model: LoadedModel
) -> tuple[Floats, Floats, float, bool]:
    """Probabilities then and now, how many could have been in both, and whether one model gave both."""
    stager, data = snapshot.stager, snapshot.stager.settings.data
    sample = stack([stager.sample_folder.read(name) for name in stager.sample_folder.names()])
    sample = sample.take(np.random.default_rng(0).permutation(sample.num_rows)[:SAMPLE_ROWS])
    positions = stager.positions(sample)
    ids = as_ids(column_at(sample, positions[data.id]), stager.id_type)
    most_shared = (len(ids) - ids.null_count) * min(previous.customers / snapshot.rows, 1)

    found = previous.probabilities(ids.drop_null().unique())
    places = id_index(column_at(found, 0)).get_indexer(id_index(ids))
    sample, ids, before = (
        sample.filter(places >= 0),
        ids.filter(places >= 0),
        found[1].to_numpy()[places[places >= 0]],
    )
    dates = as_dates(
        column_at(sample, positions[data.date]) if data.date in positions else pa.nulls(len(ids))
    )
    days = dates.fill_null(snapshot.date).to_numpy(zero_copy_only=False)

    def score(by: LoadedModel) -> Floats:
        return predict(by.bundle, sample, days, by.seen.folds(ids, days), data.level_map)

    now, is_same = score(model), previous.model_version == model.record.model_version
    if not is_same:
        with suppress(ChurnError, BundleError, DataError):  # its files, or one of its columns, are gone
            earlier = LoadedModel.load(store.registry, store.registry.find(previous.model_version))
            after = score(earlier)
            # Data that only the new model knows, such as recoded levels, is what it was trained for.
            if _like_training(earlier, after) or not _like_training(model, now):
                return before, after, most_shared, True
    return before, now, most_shared, is_same


def _like_training(model: LoadedModel, scores: Floats) -> bool:
    _, profile = read_profiles(model.bundle.attachments[PROFILE_FILE])
    trained = np.cumsum(profile.counts)[: len(profile.edges)] / sum(profile.counts)
    tonight = np.sort(scores).searchsorted(profile.edges, side="right") / max(len(scores), 1)
    return bool(np.abs(trained - tonight).max() < LIKE_TRAINING)
