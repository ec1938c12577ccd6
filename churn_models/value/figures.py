"""How well spend is estimated, for customers that the model was not fitted on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from ..arrays import Floats, Integers, Mask
from .fitting import Spending
from .model import ValueModel


def spend_errors(estimate: Floats, spend: Floats, weights: Floats | None = None) -> dict[str, float | None]:
    """Error and ranking. A figure is None where it has no meaning, as when everyone spends the same."""
    weights = np.ones(len(spend)) if weights is None else weights
    order, total = np.argsort(-estimate, kind="stable"), weights @ spend
    top = order[np.cumsum(weights[order]) <= weights.sum() / 10]
    varies = np.ptp(estimate) and np.ptp(spend)
    return {
        "mae": float(np.average(np.abs(estimate - spend), weights=weights)),
        "rmse": float(np.sqrt(np.average((estimate - spend) ** 2, weights=weights))),
        "spearman": float(spearmanr(estimate, spend).statistic) if varies else None,
        "top_tenth_share": float(weights[top] @ spend[top] / total) if total > 0 else None,
        "total_ratio": float(weights @ estimate / total) if total > 0 else None,
    }


def measure(
    fit: Callable[[Spending], ValueModel], rows: Spending, folds: Integers, measured: Mask, risk: Floats
) -> dict[str, Any]:
    """Each `measured` row is estimated by a model fitted without its fold. `risk` is for those rows."""
    estimates = np.zeros((2, len(folds)))
    for fold in np.unique(folds[measured]):
        chosen = measured & (folds == fold)
        model, matrix = fit(rows.take(folds != fold)), rows.matrix[chosen]
        estimates[:, chosen] = model.predict(matrix), model.expected_spend(matrix, risk[chosen[measured]])
    (values, expected), rows = estimates[:, measured], rows.take(measured)
    spend, churners = rows.in_horizon + rows.after_horizon, rows.weights * rows.churned
    before, after = float(churners @ rows.before), float(churners @ spend)
    return {
        "rows": len(spend),
        "median_value": float(np.quantile(values, 0.5, weights=rows.weights, method="inverted_cdf")),
        "mean_value": float(np.average(values, weights=rows.weights)),
        "churners_keep": max(after, 0) / before if before > 0 else None,
        "model": spend_errors(expected, spend, rows.weights),
        "past_spend": spend_errors(rows.before, spend, rows.weights),
    }
