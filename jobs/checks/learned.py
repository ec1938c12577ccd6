"""Runs the learned suite: row-level expectations batch by batch, table-level ones on the whole's aggregates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from churn_models.columns import Column
from churn_models.frames import column_at

from ..monitoring.drift import DriftMeter
from ..snapshot.extract import Snapshot
from ..snapshot.stager import feature_name
from .aggregates import Aggregates
from .engine import Check, Expectation, Measurement, judge, measure

COLUMNS_AT_ONCE = 8  # each validation has a fixed cost, so batches are long and narrow


def run_learned(snapshot: Snapshot, suite: Sequence[Expectation], drift: DriftMeter) -> list[Check]:
    """Feeds the drift meter in the same pass."""
    columns = list(enumerate(snapshot.stager.encoder.columns_))
    checks: list[Check] = []
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        checks += _run_group(snapshot, dict(columns[start : start + COLUMNS_AT_ONCE]), suite, drift)
    # A level that is gone may have been retired. With new ones in its place, it was renamed.
    renamed = {
        check.column for check in checks if check.check_name.startswith("new_levels:") and not check.success
    }
    return [
        replace(check, severity="critical")
        if check.check_name.startswith("kept_levels:") and check.column in renamed and not check.success
        else check
        for check in checks
    ]


def _run_group(
    snapshot: Snapshot, columns: dict[int, Column], suite: Sequence[Expectation], drift: DriftMeter
) -> Iterator[Check]:
    aggregates = {column.name: Aggregates(column) for column in columns.values()}
    suite = [expectation for expectation in suite if expectation["kwargs"]["column"] in aggregates]
    row_level = [expectation for expectation in suite if "mostly" in expectation["kwargs"]]
    measured: list[list[Measurement]] = []
    for batch in snapshot.batches([*map(feature_name, columns), "as_of"]):
        dates, frame = column_at(batch, len(columns)).to_numpy(zero_copy_only=False), {}
        for place, column in enumerate(columns.values()):
            cleaned = column_at(batch, place)
            encoded = column.encode(cleaned, dates)
            aggregates[column.name].add(cleaned, encoded)
            drift.add(column, encoded)
            frame[column.name] = cleaned.to_pandas() if column.kind == "category" else encoded
        measured.append(measure(pd.DataFrame(frame, copy=False), row_level))

    for expectation, parts in zip(row_level, zip(*measured, strict=True), strict=True):
        yield _judged(expectation, _summed(expectation, parts))
    for expectation in suite:
        if "mostly" not in expectation["kwargs"]:
            stand_in, rows = aggregates[expectation["kwargs"]["column"]].stand_in(expectation)
            unconditional = {**expectation, "kwargs": {**expectation["kwargs"], "row_condition": None}}
            (whole,) = measure(stand_in, [unconditional]) if rows else [Measurement(success=True)]
            yield _judged(expectation, replace(whole, considered=rows, unexpected=None))


def _summed(expectation: Expectation, parts: Sequence[Measurement]) -> Measurement:
    considered, unexpected = (
        sum(part.considered for part in parts),
        sum(part.unexpected or 0 for part in parts),
    )
    crashed = any(part.crashed for part in parts)
    holds = considered - unexpected >= expectation["kwargs"]["mostly"] * considered
    return Measurement(holds and not crashed, considered, unexpected, crashed)


def _judged(expectation: Expectation, measured: Measurement) -> Check:
    """On too few rows to rule out chance, a failure only warns."""
    check = judge(expectation, measured)
    unproven = (
        not (measured.success or measured.crashed) and measured.considered < expectation["meta"]["min_rows"]
    )
    return replace(check, severity="warning") if unproven else check
