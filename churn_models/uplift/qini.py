"""The Qini curve: churners kept per customer, when a share of the customers is contacted in some order."""

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from .experiment import Estimate, Experiment

SHARES = np.arange(21) / 20


def places(scores: Floats, groups: Integers | None = None) -> Floats:
    """From near 0 for the highest score to near 1 for the lowest, within each group. Ties share a place."""
    grouped = pd.Series(-scores).groupby(np.zeros(len(scores)) if groups is None else groups)
    return np.asarray((grouped.rank() - 0.5) / grouped.transform("size"))


def qini(experiment: Experiment, order: Floats, rival: Floats | float = 0.5) -> Estimate:
    """The area between the curves of two orders, which `places` gives. The default rival is a random order."""
    return experiment.mean((experiment.effects - experiment.effects.mean()) * (rival - order))


def qini_curve(experiment: Experiment, order: Floats) -> list[Estimate]:
    """At each of `SHARES`."""
    return [experiment.mean(experiment.effects * (order < share)) for share in SHARES]
