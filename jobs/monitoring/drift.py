"""Drift against training, as the population stability index (PSI) of each feature and of the score."""

import datetime as dt

import numpy as np

from churn_models.arrays import Integers

from ..checks.profiles import Histogram
from ..store.records import Drift


def stability_index(before: Integers, after: Integers) -> float:
    """Of counts in the same bins. Half a row is added to each, so that an empty bin has a logarithm."""
    old, new = ((counts + 0.5) / (counts + 0.5).sum() for counts in (before, after))
    return float((new - old) @ np.log(new / old))


def measure_drift(histogram: Histogram, threshold: float, run_id: str, date: dt.date) -> Drift:
    trained, tonight = np.array(histogram.profile.counts), histogram.counts
    used = (trained + tonight) > 0
    psi = stability_index(trained[used], tonight[used])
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
