"""Against known values."""

import math

import numpy as np
import pytest

from churn_jobs.monitoring.drift import stability_index
from churn_jobs.monitoring.effect import newcombe_interval


# The usual worked examples of Newcombe's hybrid score interval.
@pytest.mark.parametrize(
    ("counts", "interval"),
    [
        ((56, 70, 48, 80), (0.0524, 0.3339)),
        ((9, 10, 3, 10), (0.1705, 0.8090)),
        ((5, 56, 0, 29), (-0.0381, 0.1926)),
        ((0, 10, 0, 20), (-0.1611, 0.2775)),
        ((10, 10, 0, 20), (0.6791, 1)),
    ],
)
def test_newcombes_interval(counts, interval):
    difference, *found = newcombe_interval(*counts)
    assert difference == pytest.approx(counts[0] / counts[1] - counts[2] / counts[3])
    assert found == pytest.approx(interval, abs=1e-4)


def test_the_population_stability_index():
    even, moved = np.array([500_000, 500_000]), np.array([200_000, 800_000])
    assert stability_index(even, moved) == pytest.approx(0.3 * math.log(4), abs=1e-5)
    assert stability_index(even, 3 * even) == pytest.approx(0)
    # With half a row added, 9 and 0 become 95% and 5%.
    assert stability_index(np.array([9, 0]), np.array([0, 9])) == pytest.approx(1.8 * math.log(19))
