"""Fits the uplift model, and lets it claim only what held-out rows show."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from .design import Term, design_of, learn_terms
from .experiment import Estimate, Experiment, require_enough
from .learner import learn
from .model import UpliftModel
from .qini import SHARES, places, qini, qini_curve
from .support import Support

# Each fold's model learned the other folds' noise, so a chance pattern counts twice: with no effect, a figure's
# variance is twice the plain one. Of the lead over risk, only one of the two orders is learned from these rows.
CROSS_FIT_VARIANCE, LEAD_VARIANCE = 2, 1.5
LEAST_SLOPE, MOST_SLOPE = 0.05, 1.5
HARMED_SHARES = np.arange(1, 41) / 40
HARM_ERRORS = 3.4  # more than usual, as many shares are tried


def fit_uplift(
    experiment: Experiment, *, slack: Mapping[int, float] | None = None, seed: int = 0
) -> tuple[UpliftModel, dict[str, Any]]:
    """The model and its figures. Every choice is made again without each fold, so no figure was tuned on."""
    require_enough(experiment.customers, experiment.treated, experiment.churned)
    experiment = experiment.take(np.lexsort((experiment.risk, experiment.customers)))
    columns = [*experiment.matrix.T, experiment.risk]
    terms = learn_terms(columns, [*experiment.level_counts, 0]) or [Term(0)]
    design, folds = design_of(terms, columns), experiment.folds
    held_out = np.empty(len(experiment))
    for fold in np.unique(folds):
        own = folds == fold
        formula = learn(experiment.take(~own), design[~own], seed)
        held_out[own] = formula.uplift(design[own], experiment.risk[own])

    order, by_risk = places(held_out, folds), places(experiment.risk, folds)
    area, lead = _widened(qini(experiment, order)), _widened(qini(experiment, order, by_risk), LEAD_VARIANCE)
    beats_risk = area.low > 0 and lead.low > 0
    average, slope = experiment.mean(experiment.effects), _calibration_slope(experiment, held_out)
    harmed_below = _harmed_below(experiment, held_out)
    control = ~experiment.treated
    control_churn = float(np.average(experiment.churned[control], weights=experiment.arm_weights[control]))
    is_shown = average.low * average.high > 0 and control_churn > 0

    formula = learn(experiment, design, seed)
    model = UpliftModel(
        terms=terms,
        formula=formula,
        support=Support.learn(experiment, slack or {}),
        centre=float(formula.uplift(design, experiment.risk).mean()),
        average=average.value,
        slope=float(np.clip(slope.value if beats_risk else min(slope.low, 1), LEAST_SLOPE, MOST_SLOPE)),
        harmed_below=harmed_below,
        beats_risk=beats_risk,
        saved_share=min(average.value / control_churn, 1) if is_shown else None,
    )
    curve = qini_curve(experiment, order)
    return model, {
        "beats_risk": beats_risk,
        "treated": int(experiment.treated.sum()),
        "control": int(control.sum()),
        "control_churn_rate": control_churn,
        "average_effect": average.to_dict(),
        "saved_share": model.saved_share,
        "qini": area.to_dict(),
        "risk_qini": qini(experiment, by_risk).to_dict(),
        "lead_over_risk": lead.to_dict(),
        "slope": model.slope,
        "backfire_share": 0.0 if harmed_below is None else float(np.mean(held_out <= harmed_below)),
        "curve": {
            "share": SHARES.tolist(),
            "uplift": [point.value for point in curve],
            "low": [point.low for point in curve],
            "high": [point.high for point in curve],
            "risk": [point.value for point in qini_curve(experiment, by_risk)],
        },
    }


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
    groups = (experiment.mean(experiment.effects * (predicted <= cutoff)) for cutoff in cutoffs)
    errors = np.array([-group.value / max(group.error, 1e-12) for group in groups])
    shown = cutoffs[errors > max(HARM_ERRORS, errors.max() - 0.25)]
    return float(shown[0]) if len(shown) else None
