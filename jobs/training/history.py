"""Reads the labelled history that is fit to train on, in bounded memory."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn_models.bundle import Bundle
from churn_models.encoder import LevelMap
from churn_models.frames import as_text, column_at, locate, stack
from churn_models.values import as_dates

from ..console import Progress
from ..errors import DataRefused
from ..project import Project
from ..retention.campaign import Treatments
from ..retention.uncontrolled import contact_odds_ratio, contacted_around, without_effect
from ..settings import DataSettings
from ..snapshot.ids import Forgotten, read_ids
from ..snapshot.labels import LabelCensus, read_labels
from ..snapshot.source import enforce_limits, newest_loaded, require_columns
from .card import SKIPPED_FOR_CONTACT

NOT_MATURE = "their label window was still open"
# Unless model.max_training_rows says otherwise. Training holds several copies of each cell, at 8 bytes.
USUAL_ROWS, USUAL_CELLS = 1_000_000, 50_000_000
_KEYS = ("id", "label", "date", "draw")


@dataclass(frozen=True)
class History:
    features: pa.Table
    champions_view: pa.Table  # the features, and the excluded columns that the champion still uses
    ids: pa.Array
    labels: NDArray[np.bool_]
    stayed: str  # how the label column spells "did not churn"
    dates: NDArray[np.datetime64] | None
    weights: NDArray[np.float64] | None
    rows_read: int
    skipped: dict[str, int]  # rows by reason
    as_of: dt.date
    level_map: LevelMap
    contacted: int  # rows of customers who were flagged with no control group
    contact_odds_ratio: float | None  # by which those were reweighted

    def days(self, rows: NDArray[np.intp]) -> NDArray[np.datetime64]:
        """The day that each row's date columns count back from."""
        return np.full(len(rows), self.as_of, "datetime64[D]") if self.dates is None else self.dates[rows]

    def predict(self, bundle: Bundle, rows: NDArray[np.intp], folds: Any = None) -> NDArray[np.float64]:
        cleaned = bundle.encoder.clean(self.champions_view.take(rows), self.level_map)
        predicted = bundle.predict(bundle.encoder.encode(cleaned.table, self.days(rows)), folds)
        return np.asarray(predicted["churn_probability"])


class CustomerSample:
    """At most `limit` rows of a stream: all the rows of those customers whose id draws lowest."""

    def __init__(self, limit: int | None) -> None:
        self.chosen_limit, self.cutoff = limit, np.iinfo(np.uint64).max
        self.parts: list[pa.Table] = []

    @property
    def limit(self) -> int:
        columns = max(self.parts[0].num_columns - len(_KEYS), 1)
        return self.chosen_limit or min(USUAL_ROWS, USUAL_CELLS // columns)

    def add(self, rows: pa.Table) -> None:
        """The last column is the draw."""
        self.parts.append(self._drawn(rows))
        if sum(part.num_rows for part in self.parts) > 1.25 * self.limit:
            self.parts = [self.table()]

    def table(self) -> pa.Table:
        rows = stack(self.parts)
        if rows.num_rows > self.limit:
            self.cutoff = np.partition(rows.columns[-1].to_numpy(), self.limit)[self.limit]
        return self._drawn(rows)

    def _drawn(self, rows: pa.Table) -> pa.Table:
        return rows.filter(rows.columns[-1].to_numpy() < self.cutoff)


def named_columns(data: DataSettings) -> dict[str, str]:
    """The columns that are never features, with the setting that names each."""
    named = dict.fromkeys(data.exclude, "data.exclude") | {data.id: "data.id", data.label: "data.label"}
    return named | ({data.date: "data.date"} if data.date else {})


def read_history(
    project: Project, as_of: dt.date, progress: Progress, champions_columns: Sequence[str] = ()
) -> History:
    data, query, forgotten = project.settings.data, project.query("training"), Forgotten(project)
    horizon = dt.timedelta(data.horizon_days or 0)
    census, sample = LabelCensus(data), CustomerSample(project.settings.model.max_training_rows)
    skipped: Counter[str] = Counter()
    rows_read, newest = 0, dt.date.min

    with closing(project.warehouse.stream(query, id_column=data.id, as_of=as_of)) as batches:
        for batch in batches:
            require_columns(batch, query.name, dict.fromkeys(data.keep, "data.keep"))
            named = require_columns(batch, query.name, named_columns(data))
            features = [position for position in range(batch.num_columns) if position not in named.values()]
            enforce_limits(batch, features)
            census.add(column_at(batch, named[data.label]))
            ids = read_ids(batch, named[data.id], project.tables.id_type)
            labels = read_labels(column_at(batch, named[data.label]), data.positive)
            dates = as_dates(column_at(batch, named[data.date])) if data.date else pa.repeat(as_of, len(ids))
            newest = max(newest, pc.max(dates).as_py() or newest)

            unfit = {
                "they have no id": pc.is_null(ids),
                "they were forgotten on request": forgotten.among(ids),
                f"their {data.date} is not a year-first date": pc.is_null(dates),
                NOT_MATURE: pc.greater(dates, as_of - horizon if data.date else as_of),
                "their label is not known yet": pc.is_null(labels),
            }
            still_used = set(locate(batch.column_names, champions_columns).values()).difference(features)
            rows = batch.select([*features, *sorted(still_used)])
            for name, column in zip(_KEYS, (ids, labels, dates, _draws(ids)), strict=True):
                rows = rows.append_column(name, column)
            sample.add(rows.filter(_fit_rows(unfit, len(ids), skipped)))
            rows_read += batch.num_rows
            progress(rows_read)

    census.verify()
    rows = sample.table()
    skipped["of model.max_training_rows"] = rows_read - skipped.total() - rows.num_rows
    ids, labels, dates, _ = (column_at(rows, position) for position in range(-len(_KEYS), 0))
    days = dates.to_numpy(zero_copy_only=False)
    # An undated label covers everything up to now, and so every contact made so far.
    weights = Treatments(project).weights(ids, days, horizon.days if data.date else 1, for_good=not data.date)
    unfit = {SKIPPED_FOR_CONTACT: pa.array(weights == 0)}
    if data.date:
        # A source that ends early would otherwise make everyone look silent, and so a churner.
        newest = min(as_of, newest_loaded(project, as_of) or newest)
        unfit = {NOT_MATURE: pa.array(days + np.timedelta64(horizon) > np.datetime64(newest)), **unfit}
    fit = _fit_rows(unfit, len(ids), skipped)
    if not fit.any():
        raise DataRefused(_nothing_left(data, rows_read, +skipped, newest))
    columns = rows.select(range(rows.num_columns - len(_KEYS))).filter(fit)
    ids, churned, weights = ids.filter(fit), labels.to_numpy(zero_copy_only=False)[fit], weights[fit]
    contacted = contacted_around(project, ids, days[fit], horizon if data.date else None)
    odds_ratio = contact_odds_ratio(project) if contacted.any() else None
    if odds_ratio:
        weights[contacted] = without_effect(weights[contacted], churned[contacted], odds_ratio)
    return History(
        features=columns.select(range(len(features))),
        champions_view=columns,
        ids=ids,
        labels=churned,
        stayed=census.stayed(),
        dates=days[fit] if data.date else None,
        weights=weights if (weights != 1).any() else None,
        rows_read=rows_read,
        skipped=dict(+skipped),
        as_of=as_of,
        level_map=data.level_map,
        contacted=int(contacted.sum()),
        contact_odds_ratio=odds_ratio,
    )


def _draws(ids: pa.Array) -> pa.Array:
    """Keyed apart from the hash that makes the folds, so that a sample still fills every fold."""
    text = pc.fill_null(as_text(ids), "").to_numpy(zero_copy_only=False)
    return pa.array(pd.util.hash_array(text, hash_key="training samples", categorize=False), pa.uint64())


def _fit_rows(unfit: dict[str, pa.Array], size: int, skipped: Counter[str]) -> NDArray[np.bool_]:
    """Counts each unfit row under its first reason."""
    fit = np.ones(size, bool)
    for reason, rows in unfit.items():
        hit = fit & pc.fill_null(rows, False).to_numpy(zero_copy_only=False)
        skipped[reason] += int(hit.sum())
        fit &= ~hit
    return fit


def _nothing_left(data: DataSettings, rows_read: int, skipped: Counter[str], newest: dt.date) -> str:
    reasons = "; ".join(f"{count:,} because {reason}" for reason, count in skipped.items())
    remedy = (
        f"A label needs {data.horizon_days} days of data after its {data.date}, and the data ends on {newest}. "
        "Load more history, or say in sql/freshness.sql how far the labels reach."
        if NOT_MATURE in skipped
        else "Check sql/training.sql."
    )
    return f"None of the {rows_read:,} rows can be trained on: {reasons}. {remedy}"
