"""Learns a suite from the training rows.

A critical expectation fails only on a change that growth, seasons and sampling cannot make. Each says, in
`meta.min_rows`, how many rows it needs before a failure is more than chance.
"""

import json
import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churn_models.arrays import Floats, bounded
from churn_models.data.columns import Column
from churn_models.data.rounding import rounded

from .ageing import ONE_WAY_SHARE, Ageing
from .validation import Expectation

SUITE_FILE = "expectations.json"
PERIOD_ROWS, SEASONS = 100, np.timedelta64(366, "D")
EVIDENCE_ROWS = 20  # expected rows of a kind, before finding none of them means something
LEAST_PRESENT, LEAST_KNOWN, LEAST_NONZERO, WARNING_MARGIN = 0.5, 0.7, 0.2, 0.05
UNIT_FACTOR = 8  # below 10, 12, 60 and 100: the usual changes of unit
MAJOR_LEVEL, FEWEST_PEAKS = 0.1, 5
AGEING_DAYS = 548  # from the last training date: a long horizon, and then a year in use

Period = NDArray[np.intp]  # the row numbers of one date


def recent_periods(dates: NDArray[np.datetime64] | None, rows: int) -> list[Period]:
    """The rows of each date of the last year, oldest first: what a night looks like. Or else all rows."""
    if dates is not None:
        days, counts = np.unique(dates, return_counts=True)
        if counts[counts >= PERIOD_ROWS].sum() > rows / 2:
            days = days[counts >= PERIOD_ROWS]
            return [np.flatnonzero(dates == day) for day in days[days >= days[-1] - SEASONS]]
    return [np.arange(rows)]


def with_nan_for_missing(column: Column, encoded: Floats) -> Floats:
    return np.where(encoded > len(column.levels), np.nan, encoded) if column.kind == "category" else encoded


def follows_the_calendar(values: Floats, periods: Sequence[Period]) -> bool:
    """Like the month of the year: the same for everyone on a date, so a new value is expected."""
    return len(periods) > 1 and all(len(np.unique(values[rows])) == 1 for rows in periods)


def learn_column(
    column: Column,
    encoded: Floats,
    periods: Sequence[Period],
    ageing: Ageing | None = None,
    unlabelled: Sequence[Floats] = (),
) -> Iterator[Expectation]:
    """`unlabelled` are the values of later dates. They can only widen the trained range."""
    values = with_nan_for_missing(column, encoded)
    present = [values[rows][~np.isnan(values[rows])] for rows in periods]
    shares = np.array([len(known) / len(rows) for known, rows in zip(present, periods, strict=True)])
    if not shares.any():
        return
    # Empty dates before the column began, or after a failed load, say nothing of a normal night. Many empty dates do.
    since_it_began = shares[np.flatnonzero(shares)[0] :]
    is_expected = since_it_began[-1] > 0 and np.mean(since_it_began == 0) <= 0.25
    learned = list(_presence(shares[shares > 0].min())) if is_expected else []
    present = [known for known in present if len(known)]
    if not follows_the_calendar(values, periods):
        learned += _variety(column, present)
        if column.kind == "category":
            learned += _levels(column, present)
        if column.kind == "number":
            learned += (
                _two_values(column)
                if column.binary
                else _scale(column, values[~np.isnan(values)], present, ageing, unlabelled)
            )
    for expectation in learned:
        yield {**expectation, "kwargs": {"column": column.name, **expectation["kwargs"]}}


def suite_json(expectations: Sequence[Expectation]) -> str:
    return json.dumps({"name": "snapshot", "expectations": expectations}, indent=1, ensure_ascii=False)


def _expect(
    kind: str, check: str, cause: str, *, min_rows: float = 0, warn: bool = False, **kwargs: Any
) -> Expectation:
    return {
        "type": f"expect_column_{kind}",
        "kwargs": kwargs,
        "severity": "warning" if warn else "critical",
        "meta": {"check": check, "cause": cause, "min_rows": math.ceil(min_rows)},
    }


def _presence(share: float) -> Iterator[Expectation]:
    kind = "values_to_not_be_null"
    cause = f"suddenly NULL, where training had a value in {share:.0%} of rows"
    yield _expect(
        kind, "not_null", cause, min_rows=2 * EVIDENCE_ROWS / share, mostly=_down(share * LEAST_PRESENT)
    )
    cause = "missing more often than in training"
    yield _expect(kind, "missing", cause, warn=True, mostly=_down(share - WARNING_MARGIN))


def _variety(column: Column, present: Sequence[Floats]) -> Iterator[Expectation]:
    catch_all = len(column.levels) if column.kind == "category" else None

    def minority(known: Floats) -> float:
        values, counts = np.unique(known, return_counts=True)
        return float(1 - counts[values != catch_all].max(initial=0) / len(known))

    least = min(map(minority, present))
    # A date that most rows share, such as that of the last load, may well be the same for all tonight.
    if least >= (0.8 if column.kind == "date" else 0.01):
        cause = "suddenly constant, where it varied in training"
        yield _expect(
            "unique_value_count_to_be_between",
            "not_constant",
            cause,
            min_rows=EVIDENCE_ROWS / least,
            min_value=2,
        )


def _levels(column: Column, present: Sequence[Floats]) -> Iterator[Expectation]:
    size = len(column.levels) + 1
    shares = np.array([np.bincount(known.astype(np.intp), minlength=size) / len(known) for known in present])
    known_share, levels = 1 - shares[:, -1].max(), list(column.levels)
    if known_share <= 0:
        return
    kind = "values_to_be_in_set"
    cause = "recoded, as too many values were never seen in training. Map them with data.level_map"
    mostly = _down(known_share * LEAST_KNOWN)
    yield _expect(
        kind,
        "known_levels",
        cause,
        min_rows=2 * EVIDENCE_ROWS / known_share**2,
        value_set=levels,
        mostly=mostly,
    )
    cause = "has more rare or unseen values than in training"
    yield _expect(
        kind, "new_levels", cause, warn=True, value_set=levels, mostly=_down(known_share - WARNING_MARGIN)
    )
    if major := [
        level for level, least in zip(levels, shares.min(axis=0), strict=False) if least >= MAJOR_LEVEL
    ]:
        cause = "a common value of training is gone. If it was renamed, map it with data.level_map"
        minimum = EVIDENCE_ROWS / MAJOR_LEVEL
        yield _expect(
            "distinct_values_to_contain_set",
            "kept_levels",
            cause,
            min_rows=minimum,
            warn=True,
            value_set=major,
        )


def _two_values(column: Column) -> Iterator[Expectation]:
    cause = "recoded, as it held only 0 and 1 in training"
    yield _expect(
        "values_to_be_in_set", "known_levels", cause, min_rows=EVIDENCE_ROWS, value_set=[0, 1], mostly=0.9
    )


def _scale(
    column: Column,
    values: Floats,
    present: Sequence[Floats],
    ageing: Ageing | None,
    unlabelled: Sequence[Floats],
) -> Iterator[Expectation]:
    def aged(low: float, high: float) -> tuple[float, float]:
        return ageing.reach(low, high, AGEING_DAYS) if ageing else (low, high)

    trained = _outward_range(values.min(), values.max())
    dated = [*present, *filter(len, (later[~np.isnan(later)] for later in unlabelled))]
    lowest, highest = -_next_peak([-known for known in dated]), _next_peak(dated)
    low, high = _outward_range(*aged(min(values.min(), lowest), max(values.max(), highest)))
    cause = "beyond the trained range"
    yield _expect(
        "values_to_be_between", "in_range", cause, warn=True, min_value=low, max_value=high, mostly=0.9
    )
    far = _outward(min(max(max(map(abs, trained)) * UNIT_FACTOR, -low, high), 1e300), ROUND_CEILING)
    cause = "far beyond the trained range. Has its unit changed, as from dollars to cents?"
    yield _expect(
        "values_to_be_between",
        "scale",
        cause,
        min_rows=EVIDENCE_ROWS,
        min_value=-far,
        max_value=far,
        mostly=0.8,
    )

    if (nonzero := min(float(np.mean(known != 0)) for known in present)) >= 0.5:
        cause = (
            f"suddenly zero, where {nonzero:.0%} of training's values were not. Did a source fail to load?"
        )
        mostly = _down(nonzero * LEAST_NONZERO)
        yield _expect(
            "values_to_not_be_in_set",
            "not_zero",
            cause,
            min_rows=2 * EVIDENCE_ROWS,
            value_set=[0],
            mostly=mostly,
        )

    # Zeros are the same in any unit, and often the majority.
    sign = 1 if (values > 0).sum() >= (values < 0).sum() else -1
    sizes = [known[known * sign > 0] * sign for known in present]
    if min(map(len, sizes)) >= EVIDENCE_ROWS:
        smallest = min(float(np.quantile(period, 0.35)) for period in sizes) / UNIT_FACTOR
        typical = max(float(np.quantile(period, 0.65)) for period in sizes)
        largest = max(typical * UNIT_FACTOR, *(sign * end for end in aged(sign * typical, sign * typical)))
        bounds = sorted(
            (sign * _outward(smallest, ROUND_FLOOR), sign * _outward(min(largest, 1e300), ROUND_CEILING))
        )
        yield _expect(
            "median_to_be_between",
            "scale",
            "its typical value is many times off training's. Has its unit changed, as from dollars to cents?",
            min_rows=5 * EVIDENCE_ROWS,
            min_value=bounds[0],
            max_value=bounds[1],
            row_condition={
                "type": "comparison",
                "column": {"name": column.name},
                "operator": ">" if sign > 0 else "<",
                "parameter": 0,
            },
        )


def _next_peak(present: Sequence[Floats]) -> float:
    """A mean gap goes up and down for each customer, but its highest values grow with the age of the data."""
    peaks = np.array([np.quantile(bounded(known), 0.99) for known in present])
    peaks = peaks[np.flatnonzero(peaks == peaks.min())[-1] :]
    is_growing = len(peaks) >= FEWEST_PEAKS and np.mean(np.diff(peaks) > 0) >= ONE_WAY_SHARE
    return float(peaks[-1] + is_growing * 2 * (peaks[-1] - peaks[0]))


def _down(share: float) -> float:
    return max(math.floor(share * 10_000) / 10_000, 0)


def _outward_range(low: float, high: float) -> tuple[float, float]:
    return _outward(low, ROUND_FLOOR), _outward(high, ROUND_CEILING)


def _outward(value: float, direction: str) -> float:
    """Rounded to two digits, so that no bound is a customer's own value."""
    return rounded(value, abs(value) / 10, direction)
