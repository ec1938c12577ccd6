"""Fits the value model to what customers went on to spend."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Mask
from .curves import fit_curve, taming_factors
from .inputs import FIRST_WEIGHTS, Kind, read_inputs, repeat_rates
from .model import Curve, Reader, ValueModel

FEWEST_ROWS = 20  # to fit a curve on


@dataclass(frozen=True, kw_only=True)
class Spending:
    """A row for each customer and date. The window starts on that date, and the horizon is its first part."""

    matrix: Floats
    dates: NDArray[np.datetime64]
    churned: Mask
    weights: Floats
    before: Floats  # in as many days as the window has. It is only compared with
    in_horizon: Floats
    after_horizon: Floats  # NaN until the window has passed

    @property
    def is_whole(self) -> Mask:
        return ~np.isnan(self.after_horizon)

    def take(self, chosen: Mask) -> Self:
        return type(self)(**{field.name: getattr(self, field.name)[chosen] for field in fields(self)})


def fit_value(
    kind: Kind, positions: Mapping[str, int], rows: Spending, horizon_days: int, window_days: int
) -> tuple[ValueModel, list[str]]:
    """The model, and the simple rules that stand in where there are too few rows, in words.

    Each curve starts from one that had more rows, so that a few churners say little more than how much of
    their spend they keep.
    """
    later_horizons = max(window_days / horizon_days - 1, 0)
    (*_, rates), traits = read_inputs(kind, positions, rows.matrix)
    typical_rate, large_rate = np.quantile(rates[rates > 0], (0.5, 0.9)).tolist() if rates.any() else (1, 0)
    deviations = np.where(np.ptp(traits, axis=1) > 0, traits.std(axis=1), 1)
    reader = Reader(kind, dict(positions), traits.mean(axis=1).tolist(), deviations.tolist(), large_rate)
    inputs, rules = reader(rows.matrix), list[str]()
    typical, *own = FIRST_WEIGHTS[kind]
    first = Curve([typical * typical_rate, *own], [0.0] * len(traits))

    def fit(start: Curve, chosen: Mask, spend: Floats) -> Curve:
        start = start if all(start.weights) else first
        return fit_curve(start, inputs.take(chosen), spend[chosen], rows.weights[chosen])

    stayed, whole = ~rows.churned, rows.is_whole
    early = fit(first, stayed, rows.in_horizon)
    late, late_churning = early.times(later_horizons), early.times(0)
    if (stayed & whole).sum() >= FEWEST_ROWS:
        late = fit(early, stayed & whole, rows.after_horizon)
    elif later_horizons:
        rules.append("those who stay spend as in the horizon")
    if (rows.churned & whole).sum() >= FEWEST_ROWS:
        late_churning = fit(late, rows.churned & whole, rows.after_horizon)
    elif later_horizons:
        rules.append("churners do not come back")
    early_churning = fit(early, rows.churned, rows.in_horizon)
    model = ValueModel(reader, [early, late], [early_churning, late_churning])
    return (_without_growth(model, rows, window_days) if kind == "events" else model), rules


def _without_growth(model: ValueModel, rows: Spending, window_days: int) -> ValueModel:
    """The newest customers, as a group, are not expected to spend faster than they have so far.

    A history holds few whole windows. If a busy season or a launch falls in them, the curves take it for growth.
    """
    newest = rows.take(rows.dates == rows.dates.max())
    expected = model.expected_spend(newest.matrix, newest.churned.astype(float))
    so_far = window_days * repeat_rates(model.reader.positions, newest.matrix)
    weights = newest.weights * taming_factors(expected)
    most, total = float(weights @ so_far), float(weights @ expected)
    return model.times(most / total) if 0 < most < total else model
