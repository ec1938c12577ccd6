"""Drift against training, as the population stability index (PSI) of each feature and of the score."""

import datetime as dt

import numpy as np

from churn_models.arrays import Floats, Integers

from ..checks.profiles import Histogram
from ..checks.trends import shares_below
from ..store.records import Drift


def stability_index(before: Integers | Floats, after: Integers | Floats) -> float:
    """Of counts in the same bins. Half a row is added to each, so that an empty bin has a logarithm."""
    old, new = ((counts + 0.5) / (counts + 0.5).sum() for counts in (before, after))
    return float((new - old) @ np.log(new / old))


def measure_drift(histogram: Histogram, threshold: float, run_id: str, date: dt.date) -> Drift:
    trained, tonight = np.array(histogram.profile.counts), histogram.counts
    expected, found = _without_age_and_season(histogram, date)
    used = (expected + found) > 0
    psi = stability_index(expected[used], found[used])
    # Without drift, PSI is a chi-square over the two sample sizes. This is about its 99.9th percentile.
    noise = (used.sum() + 5 * np.sqrt(used.sum())) * (1 / trained.sum() + 1 / tonight.sum())
    return Drift(
        run_id=run_id,
        feature=histogram.column.name[:255],
        score_date=date,
        psi=psi,
        drifted=bool(psi > threshold + noise) and not histogram.profile.seasonal,
        missing_share=float(tonight[-1] / tonight.sum()),
        trained_missing_share=float(trained[-1] / trained.sum()),
        unfamiliar_share=histogram.unfamiliar / int(tonight.sum()),
    )


def _without_age_and_season(histogram: Histogram, date: dt.date) -> tuple[Floats, Floats]:
    """Training's counts and tonight's, each moved as near to the other as time alone can explain.

    Below each edge, tonight's share may be taken anywhere from the edge to the aged edge, and training's
    anywhere between that of its newest rows, those of this time of year, and where its trend leads.
    """
    profile = histogram.profile
    trained = shares_below([profile.counts, *profile.in_season(date)])
    if profile.trend:
        trained = np.vstack([trained, profile.trend.reach(date)])
    tonight = shares_below([histogram.counts.tolist(), histogram.aged_counts.tolist()])
    found = trained[0].clip(tonight.min(axis=0), tonight.max(axis=0))
    expected = found.clip(trained.min(axis=0), trained.max(axis=0))
    return np.diff(expected, prepend=0) * sum(profile.counts), np.diff(
        found, prepend=0
    ) * histogram.counts.sum()
