"""Runs the learned suite: row-level expectations batch by batch, table-level ones on the whole's aggregates."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from churn_models.data.frames import column_at

from ..snapshot.extract import Snapshot
from ..snapshot.stager import feature_name
from ..spark.blocks import for_each_block
from ..spark.folder import Folder
from ..spark.session import Spark
from ..store.records import Check
from .aggregates import Aggregates
from .profiles import Histogram, Profile
from .validation import Expectation, Measurement, as_check, measure

# Each validation has a fixed cost, so batches are long, and narrow enough to fit memory.
CHECK_ROWS, COLUMNS_AT_ONCE = 1_000_000, 32


class ColumnCounts:
    """All that the checks and drift need of one column, in a form that adds up over blocks."""

    def __init__(self, histogram: Histogram, row_level: Sequence[Expectation]) -> None:
        self.column, self.histogram, self.aggregates = (
            histogram.column,
            histogram,
            Aggregates(histogram.column),
        )
        self.expectations = {_counted(item): item for item in row_level}
        self.measured: dict[str, list[Measurement]] = {counted: [] for counted in self.expectations}

    def add(self, cleaned: pa.Array, dates: NDArray[np.datetime64]) -> None:
        column, encoded = self.column, self.column.encode(cleaned, dates)
        self.aggregates.add(cleaned, encoded)
        self.histogram.add(encoded)
        # One column at a time, because Great Expectations copies the whole frame for each expectation.
        frame = pd.DataFrame({column.name: cleaned.to_pandas() if column.kind == "category" else encoded})
        for parts, part in zip(
            self.measured.values(), measure(frame, list(self.expectations.values())), strict=True
        ):
            parts.append(part)

    def merge(self, other: Self) -> None:
        self.aggregates.merge(other.aggregates)
        self.histogram.merge(other.histogram)
        for counted, parts in other.measured.items():
            self.measured[counted] += parts


def check_columns(
    snapshot: Snapshot, spark: Spark, suite: Sequence[Expectation], profiles: dict[str, Profile]
) -> tuple[list[Check], dict[str, Histogram]]:
    """The histograms, for drift, are counted in the same pass. Executors that read the snapshot also count it."""
    if not snapshot.rows:
        return [], {}
    stager, row_level = snapshot.stager, defaultdict(list)
    for item in suite:
        if "mostly" in item["kwargs"]:
            row_level[item["kwargs"]["column"]].append(item)
    empty = [
        ColumnCounts(Histogram(column, profiles[column.name], snapshot.date), row_level[column.name])
        for column in stager.encoder.columns_
    ]
    blocks, parts = stager.rows_folder.names(), stager.settings.spark.extract_partitions
    count = partial(_count, folder=stager.rows_folder, empty=empty)
    counts = _count_on_executors(spark, blocks, parts, count) if parts > 1 else count(blocks)

    checks = [
        _as_check(item, _summed(item, one.measured[_counted(item)]))
        for one in counts
        for item in row_level[one.column.name]
    ]
    for start in range(0, len(counts), COLUMNS_AT_ONCE):
        group = {one.column.name: one.aggregates for one in counts[start : start + COLUMNS_AT_ONCE]}
        own = [item for item in suite if "mostly" not in item["kwargs"] and item["kwargs"]["column"] in group]
        checks += _run_on_aggregates(own, group)
    # A level that is gone may have been retired. With new ones in its place, it was renamed.
    renamed = {
        check.column for check in checks if check.check_name.startswith("new_levels:") and not check.success
    }
    return [
        replace(check, severity="critical")
        if check.check_name.startswith("kept_levels:") and check.column in renamed and not check.success
        else check
        for check in checks
    ], {one.column.name: one.histogram for one in counts}


def _count_on_executors(
    spark: Spark, blocks: list[str], parts: int, count: Callable[[list[str]], list[ColumnCounts]]
) -> list[ColumnCounts]:
    shares = [blocks[start::parts] for start in range(min(parts, len(blocks)))]
    first, *others = for_each_block(spark.session(), shares, count, "checking")
    for other in others:
        for total, part in zip(first, other, strict=True):
            total.merge(part)
    return first


def _count(blocks: list[str], folder: Folder, empty: list[ColumnCounts]) -> list[ColumnCounts]:
    counts = copy.deepcopy(empty)
    for start in range(0, len(counts), COLUMNS_AT_ONCE):
        group = counts[start : start + COLUMNS_AT_ONCE]
        for batch in _batches(
            folder, blocks, [*map(feature_name, range(start, start + len(group))), "as_of"]
        ):
            dates = column_at(batch, len(group)).to_numpy(zero_copy_only=False)
            for place, of_column in enumerate(group):
                of_column.add(column_at(batch, place), dates)
    return counts


def _batches(folder: Folder, blocks: list[str], columns: list[str]) -> Iterator[pa.Table]:
    pending: list[pa.Table] = []
    for name in blocks:
        if sum(table.num_rows for table in pending) >= CHECK_ROWS:
            yield pa.concat_tables(pending)
            pending = []
        pending.append(folder.read(name, columns))
    yield pa.concat_tables(pending)


def _counted(expectation: Expectation) -> str:
    """What a row-level expectation counts. A warning and a stop differ only in how many rows they allow."""
    return repr((expectation["type"], {**expectation["kwargs"], "mostly": None}))


def _run_on_aggregates(suite: Sequence[Expectation], aggregates: dict[str, Aggregates]) -> Iterator[Check]:
    """In one validation: each expectation gets a column of its own, padded with the nulls that it ignores."""
    summaries = [aggregates[item["kwargs"]["column"]].summary_values(item) for item in suite]
    frame = pd.DataFrame({str(number): values for number, (values, _) in enumerate(summaries)})
    renamed = [
        {**item, "kwargs": {**item["kwargs"], "column": name, "row_condition": None}}
        for name, item in zip(frame.columns, suite, strict=True)
    ]
    for expectation, (_, rows), whole in zip(suite, summaries, measure(frame, renamed), strict=True):
        whole = whole if rows else Measurement(success=True)
        yield _as_check(expectation, replace(whole, considered=rows, unexpected=None))


def _summed(expectation: Expectation, parts: Sequence[Measurement]) -> Measurement:
    considered, unexpected = (
        sum(part.considered for part in parts),
        sum(part.unexpected or 0 for part in parts),
    )
    crashed = any(part.crashed for part in parts)
    holds = considered - unexpected >= expectation["kwargs"]["mostly"] * considered
    return Measurement(holds and not crashed, considered, unexpected, crashed)


def _as_check(expectation: Expectation, measured: Measurement) -> Check:
    """On too few rows to rule out chance, a failure only warns."""
    check = as_check(expectation, measured)
    unproven = (
        not (measured.success or measured.crashed) and measured.considered < expectation["meta"]["min_rows"]
    )
    return replace(check, severity="warning") if unproven else check
