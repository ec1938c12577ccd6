"""The model card: what was trained, on what, and how well it did on rows that no choice had seen."""

import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from ..arrays import Floats
from ..bundle import Bundle
from ..data.encoder import Encoder
from ..data.net_inputs import OneHotInputs
from ..data.rows import Rows
from ..metrics import best_f1_threshold, calibration_curve, gains_curve, interval_metrics
from ..season import Season
from ..settings import TrainingOptions
from .preparation import Prepared
from .recipe import Recipe
from .rule import Rule
from .seasons import is_seen_twice
from .splits import sample

BASELINE_ROWS, IMPORTANCE_ROWS = 100_000, 5_000


def describe(bundle: Bundle, prepared: Prepared, recipe: Recipe, options: TrainingOptions) -> dict[str, Any]:
    rows, names = prepared.rows, bundle.encoder.names_
    level_map = bundle.encoder.to_dict()["level_map"]
    sizes = np.abs(bundle.contributions(rows.matrix[:IMPORTANCE_ROWS])).mean(axis=0)
    shares = sizes / (sizes.sum() or 1.0)
    net_columns = names if recipe.net_columns is None else [names[column] for column in recipe.net_columns]
    net = {**asdict(recipe.net), "dropout": list(recipe.net.dropout), "columns": net_columns}
    trees = {
        "members": [{**asdict(settings), "weight": weight} for settings, weight in recipe.trees.items()],
        "column_pairs": [[names[first], sign, names[second]] for first, sign, second in recipe.column_pairs],
    }
    net_share = bundle.calibration.net_share
    return {
        "preset": options.preset,
        "options": {**vars(options), "level_map": level_map, "keep": list(options.keep)},
        "rows": len(rows),
        "churners": int(rows.labels.sum()),
        "date_range": None if rows.dates is None else [str(rows.dates.min()), str(rows.dates.max())],
        "columns": names,
        "left_out": prepared.left_out,
        "resampling": {"used": recipe.resample, "auc_with": None, "auc_without": None}
        | recipe.resampling_aucs,
        "importance": {names[column]: float(shares[column]) for column in np.argsort(-shares, kind="stable")},
        "hyperparameters": {"coattention": net, "focal": trees},
        "blend_weight": {"coattention": net_share, "focal": 1 - net_share},
        "threshold": bundle.threshold,
        "tier_cutoffs": bundle.tier_cutoffs,
    }


def describe_season(rows: Rows, season: Season, *, measured_with: Season) -> dict[str, Any] | None:
    if not season:
        return None
    mid_months = np.arange("2001-01", "2002-01", dtype="datetime64[M]") + np.timedelta64(14, "D")
    return {
        "odds_by_month": np.exp(np.asarray(season.shifts(mid_months))).round(2).tolist(),
        "seen_twice": is_seen_twice(rows),
        "in_figures": bool(measured_with),
    }


def measure(
    development: Rows, reported: Rows, probabilities: dict[str, Floats], thresholds: dict[str, float]
) -> dict[str, Any]:
    """The figures for `reported`, beside those of a logistic regression trained on `development`."""
    baseline, baseline_threshold = _logistic_baseline(sample(development, BASELINE_ROWS), reported)
    thresholds = {**thresholds, "logistic": baseline_threshold}
    labels, weights = reported.labels, reported.weights
    return {
        "reported_rows": len(reported),
        "reported_churners": int(labels.sum()),
        "metrics": {
            name: interval_metrics(
                labels, p, threshold=thresholds[name], weights=weights, groups=reported.customers
            )
            for name, p in {**probabilities, "logistic": baseline}.items()
        },
        "curves": {
            "gains": gains_curve(labels, probabilities["blend"], weights=weights),
            "calibration": calibration_curve(labels, probabilities["blend"], weights=weights),
        },
    }


def measure_rule(development: Rows, reported: Rows, encoder: Encoder) -> dict[str, Any]:
    """The best one-column rule on `development`, and how it ranks `reported`."""
    rule = Rule.best(sample(development, BASELINE_ROWS), encoder.names_)
    position = encoder.names_.index(rule.column)
    ranks = rankdata(rule.scores(reported.matrix[:, position])) / len(reported)
    figures = interval_metrics(reported.labels, ranks, weights=reported.weights, groups=reported.customers)
    return {
        **vars(rule),
        "rates": list(rule.rates),
        "order": rule.order_in_words(encoder.columns_[position]),
        "metrics": {name: figures[name] for name in ("auc", "pr_auc", "top_decile_lift")},
    }


def _logistic_baseline(rows: Rows, reported: Rows) -> tuple[Floats, float]:
    inputs = OneHotInputs.fit(rows.matrix, rows.level_counts)
    flat = inputs.flat(rows.matrix)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = LogisticRegression(max_iter=300).fit(flat, rows.labels, sample_weight=rows.weights)
    threshold = best_f1_threshold(rows.labels, model.predict_proba(flat)[:, 1], weights=rows.weights)
    return model.predict_proba(inputs.flat(reported.matrix))[:, 1], threshold
