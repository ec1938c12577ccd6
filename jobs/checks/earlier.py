"""Checks a snapshot against the night before it, customer by customer: expectations/changes.json."""

import datetime as dt
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import feather

from churn_models.bundle import Bundle
from churn_models.errors import BundleError, DataError
from churn_models.frames import as_array, as_text, column_at, stack
from churn_models.values import as_dates

from .. import registry
from ..errors import ChurnError
from ..project import Project
from ..retention.contacts import load_ids
from ..snapshot.extract import Snapshot
from ..snapshot.ids import as_ids
from ..snapshot.stager import SAMPLE_ROWS
from ..training.trained_rows import SeenLabels
from .changes import CHANGES_FILE, RULES, SCORE_MEASURES, Change, customer_changes, limit_for, score_changes
from .engine import Check
from .night import allowed_dates, judge_figures

RECENT_NIGHTS = 100
LEAST_MARKED = 10
OTHER_MODELS_LEAST_CORRELATION = 0.15  # above what shuffled rows give


@dataclass(frozen=True)
class Earlier:
    """Scores to compare with: the night before, or else the last date of a model's history."""

    date: dt.date  # of its data
    customers: int
    model: Any
    fingerprint: str | None
    scores: sa.Select[*tuple[Any, ...]]  # id and probability


def find_earlier(project: Project, model: Any, bundle: Bundle, date: dt.date) -> Earlier | None:
    scores, trained = project.tables.scores.c, project.tables.training_rows.c
    if (night := _night_before(project, date)) is not None:
        select = sa.select(scores.customer_id, scores.churn_probability).where(
            scores.score_date == night.score_date
        )
        its_model = registry.find(project, night.model_version)
        return Earlier(
            night.data_date or night.score_date, night.customers, its_model, night.fingerprint, select
        )
    if not _history(bundle) or date <= model.trained_through:
        return None
    newest = (trained.model_version == model.model_version) & (trained.row_date == model.trained_through)
    customers = project.warehouse.row(sa.select(sa.func.count()).where(newest))[0]
    select = sa.select(trained.customer_id, trained.held_out_probability).where(newest)
    return Earlier(model.trained_through, customers, model, None, select)


def check_changes(
    project: Project, snapshot: Snapshot, earlier: Earlier | None, model: Any, bundle: Bundle
) -> tuple[list[Check], list[Change]]:
    """The checks, and the changes that later nights should learn from."""
    date, figures = snapshot.stager.date, dict[str, Any](dict.fromkeys(RULES))
    gap_days = max(((snapshot.data_date or date) - earlier.date).days, 0) if earlier else 0
    changes = [*_old_rows(project, snapshot), *_lost_opt_outs(project, snapshot, gap_days)]
    by_same_model = True
    if earlier and snapshot.rows:
        before, after, most_shared, by_same_model = _sampled_scores(project, snapshot, earlier, model, bundle)
        changes += [
            *customer_changes(len(before), most_shared, gap_days),
            *score_changes(before, after, gap_days),
        ]
        if len(before):
            figures |= {"mean_before": before.mean(), "mean_after": after.mean()}
    nights, history = _recent_changes(project, date, earlier.model if earlier else model), _history(bundle)
    limits = {change.measure: limit_for(change, nights, history) for change in changes}
    if not by_same_model:  # two models agree on little more than the direction
        limits |= {"score_level": np.inf, "score_jumps": 1}
        limits["score_correlation"] = max(
            limits.get("score_correlation", 1), 1 - OTHER_MODELS_LEAST_CORRELATION
        )
    for change in changes:
        name = change.measure
        figures |= {
            name: change.size - limits[name] if np.isfinite(limits[name]) else None,
            f"{name}_size": change.size,
            f"{name}_rest": 1 - change.size,
            f"{name}_limit": limits[name],
            f"{name}_least": 1 - limits[name],
            f"{name}_customers": change.customers,
            f"{name}_kept": round((1 - change.size) * change.customers),
        }
    settings = project.settings
    figures |= {
        "earlier": earlier and earlier.date,
        "date": date,
        "id": settings.data.id,
        "date_column": settings.data.date,
        "opt_out_column": settings.retention.do_not_contact,
    }
    # An unchanged snapshot, or another model's scores, say nothing of what is usual.
    is_informative = by_same_model and not (earlier and earlier.fingerprint == snapshot.fingerprint)
    return judge_figures("changes", figures), changes if is_informative else []


def _night_before(project: Project, date: dt.date) -> Any:
    published = project.tables.published
    earlier = sa.select(published).where(published.c.score_date < date, sa.not_(published.c.pruned))
    return project.warehouse.row(earlier.order_by(published.c.score_date.desc()).limit(1))


def _history(bundle: Bundle) -> list[Change]:
    return [Change(**change) for change in json.loads(bundle.attachments.get(CHANGES_FILE, "[]"))]


def _recent_changes(project: Project, date: dt.date, model: Any) -> list[Change]:
    """How much scores move depends on the model, so those of other models do not count."""
    changes, published = project.tables.changes.c, project.tables.published.c
    its_nights = sa.select(published.score_date).where(published.model_version == model.model_version)
    select = sa.select(changes.measure, changes.size, changes.gap_days).where(
        changes.score_date < date, changes.measure.not_in(SCORE_MEASURES) | changes.score_date.in_(its_nights)
    )
    recent = select.order_by(changes.score_date.desc(), changes.measure).limit(RECENT_NIGHTS * len(RULES))
    return [Change(*row) for row in project.warehouse.rows(recent)]


def _old_rows(project: Project, snapshot: Snapshot) -> Iterator[Change]:
    """Rows of another date than most. If the newest is out of range too, `fresh` says so."""
    first, last = allowed_dates(project, snapshot.stager.date)
    if snapshot.data_date and first <= snapshot.data_date <= last:
        ((rows, outside),) = snapshot.database.sql(
            "SELECT count(data_date), count(*) FILTER (data_date NOT BETWEEN ? AND ?) FROM staged",
            params=[first, last],
        ).fetchall()
        yield Change("fresh_rows", outside / rows, 0, rows)


def _lost_opt_outs(project: Project, snapshot: Snapshot, gap_days: int) -> Iterator[Change]:
    """Of all who were marked, and not of a sample: marks can be rare. A date's first run counts if none is older."""
    date, scores = snapshot.stager.date, project.tables.scores.c
    night = _night_before(project, date) or _night_before(project, date + dt.timedelta(1))
    if not (project.settings.retention.do_not_contact and night and night.opted_out >= LEAST_MARKED):
        return
    marked = sa.select(scores.customer_id).where(
        scores.score_date == night.score_date, sa.not_(scores.contactable), sa.not_(scores.already_churned)
    )
    load_ids(project, snapshot.database, "marked", project.warehouse.stream_select(marked))
    ((rows, lost),) = snapshot.database.sql(
        "SELECT count(*), count(*) FILTER (contactable) FROM staged SEMI JOIN marked USING (customer_id)"
    ).fetchall()
    if rows >= LEAST_MARKED:
        yield Change("do_not_contact", lost / rows, gap_days, rows)


def _sampled_scores(
    project: Project, snapshot: Snapshot, earlier: Earlier, model: Any, bundle: Bundle
) -> tuple[Any, Any, float, bool]:
    """For sampled customers who are in both: their probabilities then and now, by the earlier model if it can."""
    stager, data = snapshot.stager, project.settings.data
    sample = stack([feather.read_table(path) for path in sorted(stager.sample_folder.iterdir())])
    sample = sample.take(np.random.default_rng(0).permutation(sample.num_rows)[:SAMPLE_ROWS])
    positions = stager.positions(sample)
    ids = as_ids(column_at(sample, positions[data.id]), stager.id_type)
    most_shared = (len(ids) - ids.null_count) * min(earlier.customers / snapshot.rows, 1)

    id_column = earlier.scores.selected_columns[0]
    found = project.warehouse.rows(earlier.scores.where(id_column.in_(ids.drop_null().unique().to_pylist())))
    found_ids = as_ids(as_array([row[0] for row in found]), stager.id_type)
    places = pd.Index(as_text(found_ids).to_pandas()).get_indexer(as_text(ids).to_pandas())
    before = np.array([row[1] for row in found], float)[places[places >= 0]]
    sample, ids = sample.filter(places >= 0), ids.filter(places >= 0)
    dates = (
        as_dates(column_at(sample, positions[data.date]))
        if data.date in positions
        else pa.nulls(len(ids), pa.date32())
    )
    days = dates.fill_null(stager.date).to_numpy(zero_copy_only=False)

    def score(bundle: Bundle, seen: SeenLabels) -> Any:
        matrix = bundle.encoder.encode(bundle.encoder.clean(sample, data.level_map).table, days)
        return bundle.predict(matrix, seen.folds(ids, days))["churn_probability"].to_numpy()

    is_same = earlier.model.model_version == model.model_version
    if not is_same:
        try:
            its_bundle = registry.load(project, earlier.model)
            return before, score(its_bundle, SeenLabels.of(project, earlier.model)), most_shared, True
        except (ChurnError, BundleError, DataError):
            pass  # its files or one of its columns are gone
    return before, score(bundle, stager.seen), most_shared, is_same
