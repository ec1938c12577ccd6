"""Reads the labelled history that can be trained on, in bounded memory."""

import datetime as dt
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn_models.arrays import Floats, Integers, Mask
from churn_models.bundle import Bundle, folds_of
from churn_models.data.frames import as_text, column_at, locate, stack

from ..console import Progress, log
from ..errors import DataRefused
from ..monitoring.model_card import SKIPPED_FOR_CONTACT
from ..project import Project
from ..retention.campaign import Treatments
from ..retention.uncontrolled import contact_odds_ratio, contacted_around, without_effect
from ..settings import DataSettings
from ..snapshot.ids import is_forgotten
from ..snapshot.labels import LabelReader, end_of_data, is_mature, read_treatment
from ..snapshot.loaded_model import predict
from ..sources.columns import enforce_limits, require_columns
from .trial import Trial, past_experiment

NOT_MATURE = "their label window was still open"
TREATED = "they were treated in the experiment. They count for uplift, but not for risk"
# Unless model.max_training_rows says otherwise. Training holds several copies of each cell, at 8 bytes.
USUAL_ROWS, USUAL_CELLS = 1_000_000, 50_000_000
_KEYS = ("id", "label", "date", "treated", "hash")


@dataclass(frozen=True)
class History:
    features: pa.Table
    all_columns: pa.Table  # the features, and the other columns that the champion uses
    champions_names: dict[str, str]  # its features whose definition has changed, and their columns here
    ids: pa.Array
    labels: Mask
    stayed: str  # how the label column spells "did not churn"
    dates: NDArray[np.datetime64] | None
    weights: Floats | None
    rows_read: int
    skipped: dict[str, int]  # rows by reason
    as_of: dt.date
    settings: DataSettings
    contacted: int  # rows of customers who were flagged with no control group
    contact_odds_ratio: float | None  # by which those were reweighted
    trial: Trial | None = None  # both arms of the experiment that data.treatment marks

    def days(self, rows: Integers) -> NDArray[np.datetime64]:
        """The day that each row's date columns count back from."""
        return np.full(len(rows), self.as_of, "datetime64[D]") if self.dates is None else self.dates[rows]

    def predict(self, bundle: Bundle, rows: Integers, folds: Integers | None = None) -> Floats:
        return predict(bundle, self.all_columns.take(rows), self.days(rows), folds, self.settings.level_map)

    def as_the_champion_knows_it(self) -> "History":
        columns = dict(zip(self.all_columns.column_names, self.all_columns.columns, strict=True))
        own = {name: columns[alias] for name, alias in self.champions_names.items() if alias in columns}
        return replace(self, all_columns=pa.table(columns | own)) if own else self

    def out_of_fold(self, bundle: Bundle, rows: Integers) -> Floats:
        return self.predict(bundle, rows, folds_of(self.ids.take(rows)))


class CustomerSample:
    """At most `limit` rows of a stream: all the rows of those customers whose id has the lowest hash."""

    def __init__(self, limit: int | None) -> None:
        self.chosen_limit, self.cutoff = limit, np.iinfo(np.uint64).max
        self.parts: list[pa.Table] = []

    @property
    def limit(self) -> int:
        columns = max(self.parts[0].num_columns - len(_KEYS), 1)
        return self.chosen_limit or min(USUAL_ROWS, USUAL_CELLS // columns)

    def add(self, rows: pa.Table) -> None:
        """The last column is the hash."""
        self.parts.append(self._below_cutoff(rows))
        if sum(part.num_rows for part in self.parts) > 1.25 * self.limit:
            self.parts = [self.table()]

    def table(self) -> pa.Table:
        rows = stack(self.parts)
        if rows.num_rows > self.limit:
            self.cutoff = np.partition(rows.columns[-1].to_numpy(), self.limit)[self.limit]
        return self._below_cutoff(rows)

    def _below_cutoff(self, rows: pa.Table) -> pa.Table:
        return rows.filter(rows.columns[-1].to_numpy() < self.cutoff)


def named_columns(data: DataSettings) -> dict[str, str]:
    """The columns that are never features, with the setting that names each."""
    named = dict.fromkeys(data.exclude, "data.exclude") | {data.id: "data.id", data.label: "data.label"}
    optional = {data.date: "data.date", data.treatment: "data.treatment"}
    return named | {name: setting for name, setting in optional.items() if name}


def read_history(
    project: Project,
    as_of: dt.date,
    progress: Progress,
    champion: Bundle | None = None,
    record: Callable[[str], None] = lambda _: None,
) -> History:
    """`record` is given the query, if it is generated."""
    queries = project.queries.for_model(champion.attachments if champion else {})
    query, reach = queries.for_run("training", as_of, record), queries.label_reach(as_of)
    if reach and reach.cause:
        log.warning(
            "Labels are known only to %s: %s. Later dates are not trained on.", reach.last, reach.cause
        )
    aliases = queries.model.aliases(project.settings) if queries.model else {}
    champions_columns = [*champion.encoder.names_, *aliases.values()] if champion else []
    data, store, name = project.settings.data, project.store, query.name
    horizon, forgotten = (data.horizon_days or 0) if data.date else 0, store.customers.forgotten()
    reader = LabelReader(data, store.id_type, name, dated=True)
    sample, skipped = CustomerSample(project.settings.model.max_training_rows), Counter[str]()
    rows_read, newest = 0, dt.date.min

    with closing(project.warehouse.stream(query, id_column=data.id)) as batches:
        for batch in batches:
            require_columns(batch, name, dict.fromkeys(data.keep, "data.keep"))
            named = require_columns(batch, name, named_columns(data))
            named |= locate(batch.column_names, [*aliases.values(), *project.settings.passed_through])
            features = [position for position in range(batch.num_columns) if position not in named.values()]
            enforce_limits(batch, features)
            ids, labels, dates = reader.read(batch)
            dates = dates if data.date else pa.repeat(as_of, len(ids))
            arms = pa.nulls(len(ids), pa.bool_())
            if data.treatment:
                arms = read_treatment(column_at(batch, named[data.treatment]), data.treatment)
            newest = max(newest, pc.max(dates).as_py() or newest)
            unusable = {
                "they have no id": pc.is_null(ids),
                "they were forgotten on request": is_forgotten(ids, forgotten),
                f"their {data.date} is not a year-first date": pc.is_null(dates),
                NOT_MATURE: ~is_mature(dates, horizon, as_of),
                "their label is not known yet": pc.is_null(labels),
            }
            still_used = set(locate(batch.column_names, champions_columns).values()).difference(features)
            rows = batch.select([*features, *sorted(still_used)])
            for key, column in zip(_KEYS, (ids, labels, dates, arms, _hashes(ids)), strict=True):
                rows = rows.append_column(key, column)
            sample.add(rows.filter(_usable_rows(unusable, len(ids), skipped)))
            rows_read += batch.num_rows
            progress(rows_read)

    reader.verify()
    rows = sample.table()
    skipped["of model.max_training_rows"] = rows_read - skipped.total() - rows.num_rows
    ids, labels, dates, arms, _ = (column_at(rows, position) for position in range(-len(_KEYS), 0))
    days = dates.to_numpy(zero_copy_only=False)
    # An undated label covers everything up to now, and so every contact made so far.
    weights = Treatments(store.contacts).weights(ids, days, horizon or 1, permanent=not data.date)
    data_ends = reach.last if reach else end_of_data(queries, as_of, newest) if data.date else as_of
    mature, churned, trial = is_mature(days, horizon, data_ends), np.asarray(labels), None
    treated = arms.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if data.treatment:
        own = rows.select(range(len(features)))
        trial, by_arm = past_experiment(data, own, ids, days, np.where(mature, treated, np.nan), churned)
        weights *= by_arm
    unusable = {NOT_MATURE: ~mature, TREATED: treated == 1, SKIPPED_FOR_CONTACT: weights == 0}
    usable = _usable_rows(unusable, len(ids), skipped)
    if not usable.any():
        raise DataRefused(_nothing_left(data, rows_read, +skipped, data_ends))
    columns = rows.select(range(rows.num_columns - len(_KEYS))).filter(usable)
    ids, churned, days, weights = ids.filter(usable), churned[usable], days[usable], weights[usable]

    contacted = contacted_around(store, ids, days, horizon)
    odds_ratio = contact_odds_ratio(store, data.horizon_days or 1) if contacted.any() else None
    if odds_ratio:
        weights[contacted] = without_effect(weights[contacted], churned[contacted], odds_ratio)
    return History(
        features=columns.select(range(len(features))),
        all_columns=columns,
        champions_names=aliases,
        ids=ids,
        labels=churned,
        stayed=reader.stayed(),
        dates=days if data.date else None,
        weights=weights if np.ptp(weights) else None,
        rows_read=rows_read,
        skipped=dict(+skipped),
        as_of=as_of,
        settings=data,
        contacted=int(contacted.sum()),
        contact_odds_ratio=odds_ratio,
        trial=trial,
    )


def _hashes(ids: pa.Array) -> pa.Array:
    """Keyed apart from the hash that makes the folds, so that a sample still fills every fold."""
    text = pc.fill_null(as_text(ids), "").to_numpy(zero_copy_only=False)
    return pa.array(pd.util.hash_array(text, hash_key="training samples", categorize=False), pa.uint64())


def _usable_rows(unusable: dict[str, pa.Array | Mask], size: int, skipped: Counter[str]) -> Mask:
    """Counts each unusable row under its first reason."""
    usable = np.ones(size, bool)
    for reason, rows in unusable.items():
        skipped[reason] += int((usable & np.asarray(rows)).sum())
        usable &= ~np.asarray(rows)
    return usable


def _nothing_left(data: DataSettings, rows_read: int, skipped: Counter[str], newest: dt.date) -> str:
    reasons = "; ".join(f"{count:,} because {reason}" for reason, count in skipped.items())
    remedy = (
        f"A label needs {data.horizon_days} days of data after its {data.date}, and the data ends on {newest}. "
        "Load more history, or say in sql/freshness.sql how far the labels reach."
        if NOT_MATURE in skipped
        else "Check sql/training.sql."
    )
    return f"None of the {rows_read:,} rows can be trained on: {reasons}. {remedy}"
