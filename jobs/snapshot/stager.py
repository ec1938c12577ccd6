"""Types each batch of the snapshot once and writes it to Parquet, so that what is checked is what is scored."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn_models.data.columns import Column, Faults
from churn_models.data.encoder import Encoder
from churn_models.data.frames import as_text, column_at, distinct, locate
from churn_models.data.values import as_dates, truth_of

from ..settings import Settings
from ..sources.columns import enforce_limits
from ..spark.folder import Folder
from ..store.customers import Forgotten
from ..warehouse.types import IdType
from .ids import is_forgotten, read_ids
from .labels import is_unfamiliar, read_labels
from .loaded_model import SeenLabels

FORGOTTEN = "forgotten on request"
SAMPLE_ROWS = 5_000
_CONTENT = (
    "hash(*COLUMNS(* EXCLUDE (source_row, as_of, fold)))"  # tells repeated rows, and an unchanged snapshot
)


class MissingColumns(Exception):
    def __init__(self, names: list[str]) -> None:
        self.names = names


def feature_name(position: int) -> str:
    """Staged features go by position, so that no engine has to quote a user's column name."""
    return f"f{position}"


def columns_named_by(settings: Settings) -> dict[str, str]:
    """The snapshot's columns that a setting asks for, each with that setting."""
    named = {
        "retention.hidden_reasons": settings.retention.hidden_reasons,
        "[reasons]": list(settings.reasons),
        "monitoring.segments": settings.monitoring.segments,
        "retention.customer_value": [settings.retention.customer_value],
        "retention.do_not_contact": [settings.retention.do_not_contact],
    }
    return {name: user for user, names in named.items() for name in names if isinstance(name, str)}


@dataclass(frozen=True)
class Stager:
    """Small enough to be sent to executors, which run it when the extraction is split."""

    settings: Settings
    encoder: Encoder
    seen: SeenLabels
    sampled_from: int | None  # the rows to expect, if a sample is wanted
    trained_on: dict[str, Any]  # what the model card says of its data
    id_type: IdType
    forgotten: Forgotten
    date: dt.date
    folder: Folder
    keep_source_columns: bool

    @property
    def rows_folder(self) -> Folder:
        return self.folder / "rows"

    @property
    def source_folder(self) -> Folder:
        """The snapshot under its own column names, for the user's suite."""
        return self.folder / "source"

    @property
    def sample_folder(self) -> Folder:
        """Random rows as the query gave them, which any model can score."""
        return self.folder / "sample"

    @property
    def waiting_folder(self) -> Folder:
        """Batches that cannot be typed until a later one has been read."""
        return self.folder / "waiting"

    @property
    def folders(self) -> list[Folder]:
        return [self.rows_folder, self.source_folder, self.sample_folder, self.waiting_folder]

    @property
    def required(self) -> dict[str, str]:
        """The columns that the snapshot must have, and what needs each."""
        of_the_model = dict.fromkeys(self.encoder.names_, "the model")
        return columns_named_by(self.settings) | of_the_model | {self.settings.data.id: "data.id"}

    def positions(self, batch: pa.Table) -> dict[str, int]:
        data = self.settings.data
        positions = locate(batch.column_names, [*self.required, data.label, *filter(None, [data.date])])
        if missing := [name for name in self.required if name not in positions]:
            raise MissingColumns(missing)
        return positions

    def stage(self, batches: Iterable[pa.Table], part: int = 0) -> Iterator[int]:
        """Yields the number of rows staged so far."""
        staged, hasher = 0, duckdb.connect(config={"threads": 1})
        for number, batch in enumerate(batches):
            positions = self.positions(batch)
            enforce_limits(batch, positions.values())
            cleaned = self.encoder.clean(batch, self.settings.data.level_map)
            rows = self._rows(
                batch, positions, cleaned.table, cleaned.faults, first_row=(part << 40) + staged + 1
            )
            rows = rows.append_column("content", hasher.from_arrow(rows).select(_CONTENT).to_arrow_table()[0])
            block = f"{part:04}-{number:06}"
            self.rows_folder.write(f"{block}.parquet", rows)
            if self.keep_source_columns:
                self.source_folder.write(f"{block}.parquet", _source_view(batch, cleaned.table))
            staged += batch.num_rows
            if self.sampled_from is not None:
                share = SAMPLE_ROWS / max(self.sampled_from, staged, 1)
                drawn = np.random.default_rng([part, number]).random(batch.num_rows) < share
                self.sample_folder.write(f"{block}.arrow", batch.filter(drawn))
            yield staged

    def _rows(
        self, batch: pa.Table, positions: dict[str, int], features: pa.Table, faults: Faults, first_row: int
    ) -> pa.Table:
        data, retention, size = self.settings.data, self.settings.retention, batch.num_rows

        def source(name: str | None) -> pa.Array:
            return column_at(batch, positions[name]) if name in positions else pa.nulls(size)

        ids = read_ids(batch, positions[data.id], self.id_type)
        forgotten = is_forgotten(ids, self.forgotten)
        churned = pc.fill_null(read_labels(source(data.label), data.positive), False)
        opted_out = _is_set(source(retention.do_not_contact))
        data_dates = as_dates(source(data.date))
        if isinstance(retention.customer_value, str):
            values, value_faults = self._values(
                retention.customer_value, source(retention.customer_value), features
            )
            faults = faults | value_faults
        else:
            values = pa.repeat(pa.scalar(retention.customer_value, pa.float64()), size)
        causes = {FORGOTTEN: forgotten, f"{data.id}: no usable id": pc.is_null(ids), **faults}
        if data.date in positions:
            causes[f"{data.date}: no year-first date"] = pc.is_null(data_dates)
        if data.label in positions and data.label == self.trained_on["label"]:
            # Such a customer may have left, and must not be taken for one who stayed.
            known = (data.positive, self.trained_on["stayed"])
            cause = f"{data.label}: neither {known[0]!r} nor {known[1]!r}, so map it to one or to NULL"
            causes[cause] = is_unfamiliar(source(data.label), known)
        # Date columns count back from the row's own date, as they did in training.
        as_of = pc.fill_null(data_dates, self.date)
        return pa.table(
            {
                "source_row": np.arange(first_row, first_row + size),
                "customer_id": pc.if_else(forgotten, None, ids),
                "problem": _first_cause(causes, size),
                "data_date": data_dates,
                "as_of": as_of,
                "customer_value": values,
                "fold": self.seen.folds(ids, as_of.to_numpy(zero_copy_only=False)),
                "already_churned": churned,
                "opted_out": opted_out,
                "contactable": pc.invert(pc.or_(churned, opted_out)),
                **{
                    f"segment{position}": pc.utf8_trim_whitespace(as_text(source(name)))
                    for position, name in enumerate(self.settings.monitoring.segments)
                },
                **{feature_name(position): column for position, column in enumerate(features.columns)},
            }
        )

    def _values(self, name: str, array: pa.Array, features: pa.Table) -> tuple[pa.Array, Faults]:
        position = locate(features.column_names, [name]).get(name)
        if position is not None and self.encoder.columns_[position].kind == "number":
            return column_at(features, position), {}
        values, faults = Column(name, "number").read(array, {})
        return values, {f"{name}: {cause}": rows for cause, rows in faults.items()}


def _first_cause(causes: dict[str, pa.Array], size: int) -> pa.Array:
    problems = pa.nulls(size, pa.string())
    for cause, rows in reversed(causes.items()):
        problems = pc.if_else(rows, cause, problems)
    return problems


def _is_set(array: pa.Array) -> pa.Array:
    """Anything but a blank or a clear "no" counts, such as the date of an opt-out: the safe reading."""
    values, indices = distinct(array)
    marked = [bool(value and value.strip()) and truth_of(value) is not False for value in values.to_pylist()]
    return pc.fill_null(pa.array(marked, pa.bool_()).take(indices), False)


def _source_view(batch: pa.Table, features: pa.Table) -> pa.Table:
    """The model's columns as the learned suite knows them, and the others as they came."""
    used = set(locate(batch.column_names, features.column_names).values())
    columns = dict(zip(features.column_names, features.columns, strict=True))
    for position, name in enumerate(batch.column_names):
        if position not in used:
            columns.setdefault(name, batch.column(position))
    return pa.table(columns)
