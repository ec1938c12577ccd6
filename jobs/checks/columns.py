"""Runs the learned suite: row-level expectations batch by batch, table-level ones on the whole's aggregates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from churn_models.data.columns import Column
from churn_models.data.frames import column_at

from ..snapshot.extract import Snapshot
from ..snapshot.stager import feature_name
from ..store.records import Check
from .aggregates import Aggregates
from .profiles import Histogram, Profile
from .validation import Expectation, Measurement, as_check, measure

COLUMNS_AT_ONCE = 32  # each validation has a fixed cost, so batches are long, and narrow enough to fit memory


def check_columns(
    snapshot: Snapshot, suite: Sequence[Expectation], profiles: dict[str, Profile]
) -> tuple[list[Check], dict[str, Histogram]]:
    """The histograms, for drift, are counted in the same pass."""
    columns = list(enumerate(snapshot.stager.encoder.columns_)) if snapshot.rows else []
    histograms = {
        column.name: Histogram(column, profiles[column.name], snapshot.date) for _, column in columns
    }
    checks: list[Check] = []
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        checks += _run_group(snapshot, dict(columns[start : start + COLUMNS_AT_ONCE]), suite, histograms)
    # A level that is gone may have been retired. With new ones in its place, it was renamed.
    renamed = {
        check.column for check in checks if check.check_name.startswith("new_levels:") and not check.success
    }
    return [
        replace(check, severity="critical")
        if check.check_name.startswith("kept_levels:") and check.column in renamed and not check.success
        else check
        for check in checks
    ], histograms


def _run_group(
    snapshot: Snapshot,
    columns: dict[int, Column],
    suite: Sequence[Expectation],
    histograms: dict[str, Histogram],
) -> Iterator[Check]:
    aggregates = {column.name: Aggregates(column) for column in columns.values()}
    suite = [expectation for expectation in suite if expectation["kwargs"]["column"] in aggregates]
    row_level = [expectation for expectation in suite if "mostly" in expectation["kwargs"]]
    table_level = [expectation for expectation in suite if "mostly" not in expectation["kwargs"]]
    measured: defaultdict[str, list[Measurement]] = defaultdict(list)
    for batch in snapshot.batches([*map(feature_name, columns), "as_of"]):
        dates = column_at(batch, len(columns)).to_numpy(zero_copy_only=False)
        for place, column in enumerate(columns.values()):
            cleaned = column_at(batch, place)
            encoded = column.encode(cleaned, dates)
            aggregates[column.name].add(cleaned, encoded)
            histograms[column.name].add(encoded)
            # One column at a time, because Great Expectations copies the whole frame for each expectation.
            frame = pd.DataFrame({column.name: cleaned.to_pandas() if column.kind == "category" else encoded})
            own = {_counted(item): item for item in row_level if item["kwargs"]["column"] == column.name}
            for counted, measurement in zip(own, measure(frame, list(own.values())), strict=True):
                measured[counted].append(measurement)

    for expectation in row_level:
        yield _as_check(expectation, _summed(expectation, measured[_counted(expectation)]))
    yield from _run_on_aggregates(table_level, aggregates)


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
