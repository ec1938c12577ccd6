"""A forest's trees give the share of churners in each leaf. Their mean joins the other margins as log odds."""

import numpy as np

from ..arrays import Floats

SMOOTHING = 0.01  # keeps the log odds finite where every tree agrees


def forest_logits(shares: Floats) -> Floats:
    return np.asarray(np.log((shares + SMOOTHING) / (1 - shares + SMOOTHING)))


def in_logits(contributions: Floats, shares: Floats) -> Floats:
    """Scales each row's contributions to its share, so that they add up to its change in log odds."""
    change = contributions.sum(axis=1)
    change[np.abs(change) < 1e-6] = 1e-6
    slopes = (forest_logits(shares) - forest_logits(shares - change)) / change
    return np.asarray(contributions * slopes[:, None])
