"""Fits the uplift model, and lets it claim only what held-out rows show."""

import os
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from ..arrays import Floats
from ..data.rows import NO_FOLD
from ..trees.boosting import quieten_thread
from .design import Bins, Term, design_of, learn_terms
from .experiment import Estimate, Experiment, places, require_enough
from .learner import learn
from .model import Formula, UpliftModel
from .support import Support

# Each fold's model learned the other folds' noise, so a chance pattern counts twice: with no effect, a figure's
# variance is twice the plain one. Of the lead over risk, only one of the two orders is learned from these rows.
CROSS_FIT_VARIANCE, LEAD_VARIANCE = 2, 1.5
LEAST_SLOPE, MOST_SLOPE = 0.05, 1.5
CURVE_SHARES, HARMED_SHARES = np.arange(21) / 20, np.arange(1, 41) / 40
HARM_ERRORS = 3.4  # more than usual, as many shares are tried
AVERAGE_HARM_ERRORS = 2.58  # 99%, as it can empty the list
SPARE_CELLS = 100_000_000  # each thread holds a few copies of the design


def fit_uplift(
    experiment: Experiment, *, slack: Mapping[int, float] | None = None, seed: int = 0
) -> tuple[UpliftModel, dict[str, Any]]:
    """The model and its figures. Every choice is made again without each fold, so no figure was tuned on."""
    require_enough(experiment.customers, experiment.treated, experiment.churned)
    experiment = experiment.take(np.lexsort((experiment.risk, experiment.customers)))
    columns = [*experiment.matrix.T, experiment.risk]
    terms = learn_terms(columns, [*experiment.level_counts, 0]) or [Term(0)]
    design, folds = design_of(terms, columns), experiment.folds
    formula, held_out = _cross_fit(experiment, design, seed)

    order, by_risk = places(held_out, folds), places(experiment.risk, folds)
    area, lead = _widened(experiment.qini(order)), _widened(experiment.qini(order, by_risk), LEAD_VARIANCE)
    beats_risk = area.low > 0 and lead.low > 0
    average, slope = experiment.mean(experiment.effects), _calibration_slope(experiment, held_out)
    control = ~experiment.treated
    control_churn = float(np.average(experiment.churned[control], weights=experiment.arm_weights[control]))
    harms = average.value < -AVERAGE_HARM_ERRORS * average.error
    is_shown = (harms or average.low > 0) and control_churn > 0

    centre = float(formula.uplift(design, experiment.risk).mean())
    shown_slope = float(np.clip(slope.value if beats_risk else min(slope.low, 1), LEAST_SLOPE, MOST_SLOPE))
    harmed_below = _harmed_below(experiment, held_out)
    if harms:  # then it is enough that a customer's own uplift is negative
        no_uplift = centre - average.value / shown_slope
        harmed_below = no_uplift if harmed_below is None else max(harmed_below, no_uplift)

    model = UpliftModel(
        terms=terms,
        formula=formula,
        support=Support.learn(experiment, slack or {}),
        centre=centre,
        average=average.value,
        slope=shown_slope,
        harmed_below=harmed_below,
        beats_risk=beats_risk,
        saved_share=min(average.value / control_churn, 1) if is_shown else None,
    )
    # The curve ends at the average effect, which owes nothing to the folds' models.
    curve = [_widened(experiment.gain(order < share), CROSS_FIT_VARIANCE - share) for share in CURVE_SHARES]
    return model, {
        "beats_risk": beats_risk,
        "treated": int(experiment.treated.sum()),
        "control": int(control.sum()),
        "control_churn_rate": control_churn,
        "average_effect": average.to_dict(),
        "saved_share": model.saved_share,
        "qini": area.to_dict(),
        "risk_qini": experiment.qini(by_risk).to_dict(),
        "lead_over_risk": lead.to_dict(),
        "slope": model.slope,
        "backfire_share": 0.0 if harmed_below is None else float(np.mean(held_out <= harmed_below)),
        "curve": {
            "share": CURVE_SHARES.tolist(),
            "uplift": [point.value for point in curve],
            "low": [point.low for point in curve],
            "high": [point.high for point in curve],
            "risk": [experiment.gain(by_risk < share).value for share in CURVE_SHARES],
        },
    }


def _cross_fit(experiment: Experiment, design: Bins, seed: int) -> tuple[Formula, Floats]:
    """The formula of all the rows, and each row's uplift by a formula that was learned without its fold."""
    folds, held_out = experiment.folds, np.empty(len(experiment))
    outcomes = replace(experiment, matrix=experiment.matrix[:, :0])  # or each thread would copy the matrix

    def without(fold: int) -> Formula:
        return learn(outcomes.take(folds != fold), design[folds != fold], seed)

    numbers, threads = np.unique(folds).tolist(), min(os.cpu_count() or 1, 1 + SPARE_CELLS // design.size)
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ThreadPoolExecutor(threads, initializer=quieten_thread) as pool,
    ):
        whole, *formulas = pool.map(without, [NO_FOLD, *numbers])
    for fold, formula in zip(numbers, formulas, strict=True):
        held_out[folds == fold] = formula.uplift(design[folds == fold], experiment.risk[folds == fold])
    return whole, held_out


def _widened(estimate: Estimate, variance: float = CROSS_FIT_VARIANCE) -> Estimate:
    return Estimate(estimate.value, variance**0.5 * estimate.error)


def _calibration_slope(experiment: Experiment, predicted: Floats) -> Estimate:
    """By how much the real effect rises when the predicted one rises by 1."""
    spread = predicted - pd.Series(predicted).groupby(experiment.folds).transform("mean").to_numpy()
    effects = experiment.effects - experiment.effects.mean()
    return _widened(experiment.mean(effects * spread / max(spread.var(), 1e-12)))


def _harmed_below(experiment: Experiment, predicted: Floats) -> float | None:
    """The prediction at or below which contact clearly raised churn, if there is one.

    Of the groups that show it about as clearly, the smallest is taken: a larger one adds customers who do not care.
    """
    cutoffs = np.unique(np.minimum(np.quantile(predicted, HARMED_SHARES), 0))
    groups = (experiment.gain(predicted <= cutoff) for cutoff in cutoffs)
    errors = np.array([-group.value / max(group.error, 1e-12) for group in groups])
    shown = cutoffs[errors > max(HARM_ERRORS, errors.max() - 0.25)]
    return float(shown[0]) if len(shown) else None
