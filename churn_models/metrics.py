"""How good a set of probabilities is. Every function takes row weights, and sorts at most once a model."""

from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats, Integers

CALIBRATION_BINS = 10
Z_95 = 1.959964


class _Ranking:
    """Labels and probabilities gathered by distinct probability, riskiest first, under any row weights."""

    def __init__(self, labels: Any, probabilities: Any) -> None:
        self.labels = np.asarray(labels, dtype=np.int64)
        negated, self.rank = np.unique(-np.asarray(probabilities, dtype=float), return_inverse=True)
        self.probabilities = -negated
        self.bins = np.clip(self.probabilities * CALIBRATION_BINS, 0, CALIBRATION_BINS - 1).astype(int)
        self.cells = self.labels * len(negated) + self.rank

    def totals(self, weights: Any) -> tuple[Floats, Floats]:
        """The weight that stayed and that churned at each probability."""
        stayed, churned = np.bincount(self.cells, weights, 2 * len(self.probabilities)).reshape(2, -1)
        return stayed.astype(float), churned.astype(float)

    @np.errstate(invalid="ignore", divide="ignore")
    def metrics(self, weights: Any, threshold: float) -> dict[str, float]:
        stayed, churned = self.totals(weights)
        rows, p = stayed + churned, self.probabilities
        caught, contacted = np.cumsum(churned), np.cumsum(rows)
        churners, stayers = churned.sum(), stayed.sum()
        total = churners + stayers
        flagged = np.count_nonzero(p >= threshold)
        hits, false_alarms = churned[:flagged].sum(), stayed[:flagged].sum()
        values = {
            "accuracy": (hits + stayers - false_alarms) / total,
            "precision": hits / (hits + false_alarms) if hits else 0.0,
            "recall": hits / churners,
            "f1": 2 * hits / (hits + false_alarms + churners) if hits else 0.0,
            "g_mean": np.sqrt(hits / churners * stayed[flagged:].sum() / stayers),
            "auc": stayed @ (caught - churned / 2) / (churners * stayers),
            "pr_auc": churned @ (caught / np.maximum(contacted, 1e-300)) / churners,
            "brier": (churned @ (1 - p) ** 2 + stayed @ p**2) / total,
            "calibration_error": np.abs(np.bincount(self.bins, rows * p - churned)).sum() / total,
            "top_decile_lift": 10 * _caught_by(0.1, contacted, caught),
        }
        return {name: float(value) for name, value in values.items()}


def point_metrics(
    labels: Any, probabilities: Any, *, threshold: float = 0.5, weights: Any = None
) -> dict[str, float]:
    """A probability at or above `threshold` predicts churn. A metric that needs an absent class is NaN."""
    return _Ranking(labels, probabilities).metrics(weights, threshold)


@np.errstate(invalid="ignore", divide="ignore")
def auc(labels: Any, scores: Any, *, weights: Any = None) -> float:
    """Of any scores, infinite ones too. NaN if a class is absent."""
    return _auc_influence(_Ranking(labels, scores), _weights(weights, len(labels)))[0]


def interval_metrics(
    labels: Any, probabilities: Any, *, threshold: float = 0.5, weights: Any = None, groups: Any = None
) -> dict[str, dict[str, float]]:
    """Each metric's value, low and high: a 95% interval from a Bayesian bootstrap of whole `groups`."""
    ranking = _Ranking(labels, probabilities)
    rows = len(ranking.labels)
    weights, group = _weights(weights, rows), _group_numbers(groups, rows)
    random = np.random.default_rng(0)
    repeats = int(np.clip(10_000_000 // rows, 40, 200))
    draws = (weights * random.standard_exponential(group.max() + 1)[group] for _ in range(repeats))
    spreads = np.std([list(ranking.metrics(drawn, threshold).values()) for drawn in draws], axis=0, ddof=1)
    intervals = {}
    for (name, value), spread in zip(
        ranking.metrics(weights, threshold).items(), spreads.tolist(), strict=True
    ):
        margin, most = Z_95 * spread, 10.0 if name == "top_decile_lift" else 1.0
        intervals[name] = {"value": value, "low": max(value - margin, 0.0), "high": min(value + margin, most)}
    return intervals


@np.errstate(invalid="ignore", divide="ignore")
def paired_auc_difference(
    labels: Any, a: Any, b: Any, *, weights: Any = None, groups: Any = None
) -> tuple[float, float, float]:
    """AUC of `a` minus AUC of `b` on the same rows, with DeLong's 95% interval, clustered by `groups`."""
    weights, group = _weights(weights, len(labels)), _group_numbers(groups, len(labels))
    (auc_a, influence_a), (auc_b, influence_b) = (
        _auc_influence(_Ranking(labels, p), weights) for p in (a, b)
    )
    margin = Z_95 * float(np.linalg.norm(np.bincount(group, influence_a - influence_b)))
    return auc_a - auc_b, auc_a - auc_b - margin, auc_a - auc_b + margin


def best_f1_threshold(labels: Any, probabilities: Any, *, weights: Any = None) -> float:
    """Midway between the last probability that is worth flagging and the first that is not."""
    ranking = _Ranking(labels, probabilities)
    stayed, churned = ranking.totals(weights)
    best = int(np.argmax(np.cumsum(churned) / (np.cumsum(stayed + churned) + churned.sum())))
    return float(ranking.probabilities[best : best + 2].mean())


def gains_curve(
    labels: Any, probabilities: Any, *, weights: Any = None, points: int = 50
) -> list[list[float]]:
    """[share contacted, share of churners reached], contacting the riskiest first."""
    stayed, churned = _Ranking(labels, probabilities).totals(weights)
    shares = np.linspace(0, 1, points + 1)
    caught = _caught_by(shares, np.cumsum(stayed + churned), np.cumsum(churned))
    return [[float(share), float(reached)] for share, reached in zip(shares, caught, strict=True)]


def calibration_curve(labels: Any, probabilities: Any, *, weights: Any = None) -> list[list[float]]:
    """[mean predicted, observed, rows] for each tenth of the rows by risk, lowest first."""
    labels, probabilities = np.asarray(labels), np.asarray(probabilities)
    weights = _weights(weights, len(labels))
    edges = np.quantile(probabilities, np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1])
    bins = np.searchsorted(edges, probabilities)
    both, tenths = np.stack([probabilities, labels]), (bins == number for number in np.unique(bins))
    return [[*np.average(both[:, rows], 1, weights[rows]).tolist(), int(rows.sum())] for rows in tenths]


def _caught_by(share: Any, contacted: Floats, caught: Floats) -> Any:
    return np.interp(share * contacted[-1], np.append(0, contacted), np.append(0, caught)) / caught[-1]


def _auc_influence(ranking: _Ranking, weights: Floats) -> tuple[float, Floats]:
    """The AUC, and how far each row moves it."""
    stayed, churned = ranking.totals(weights)
    stayers_below = 1 - (np.cumsum(stayed) - stayed / 2) / stayed.sum()
    churners_above = (np.cumsum(churned) - churned / 2) / churned.sum()
    area = float(stayed @ churners_above / stayed.sum())
    by_cell = np.concatenate([(churners_above - area) / stayed.sum(), (stayers_below - area) / churned.sum()])
    return area, weights * by_cell[ranking.cells]


def _weights(weights: Any, rows: int) -> Floats:
    return np.ones(rows) if weights is None else np.asarray(weights, dtype=float)


def _group_numbers(groups: Any, rows: int) -> Integers:
    return np.arange(rows) if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
