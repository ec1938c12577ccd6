"""Greedy ensemble selection (Caruana et al., 2004), in which each member must pay for its scoring time."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import sqrt

import numpy as np

from ..arrays import Floats
from ..calibration import calibrated_loss, logit_slope
from ..data.rows import Rows
from ..settings import TreeSettings

STEPS = 8
# The share of the loss that a unit of work must remove: 0.1% for 400 trees of 25 leaves.
PRICE_OF_WORK = 5e-7


def choose_weights(
    margins: Mapping[TreeSettings, Floats], rows: Rows, most_members: int = STEPS
) -> dict[TreeSettings, float]:
    """What to multiply each chosen member's margin by. `margins` are out of fold, and NaN where unknown.

    The first member is never a forest, which gives many customers the same score.
    """
    known = ~np.isnan(next(iter(margins.values())))
    labels, weights = rows.labels[known], rows.weights[known]
    slopes = {member: logit_slope(own[known], labels, weights) for member, own in margins.items()}
    logits = {member: slopes[member] * own[known] for member, own in margins.items()}

    def priced_loss(votes: list[TreeSettings]) -> float:
        mean = np.mean([logits[member] for member in votes], axis=0)
        return calibrated_loss(mean, labels, weights) * (1 + PRICE_OF_WORK * _work(dict.fromkeys(votes)))

    votes: list[TreeSettings] = []
    steps = []
    for _ in range(STEPS):
        allowed = margins if len(set(votes)) < most_members else dict.fromkeys(votes)
        losses = {member: priced_loss([*votes, member]) for member in allowed if votes or not member.forest}
        votes = [*votes, min(losses, key=losses.__getitem__)]
        steps.append((losses[votes[-1]], votes))
    _, best = min(steps, key=lambda step: step[0])
    return {member: slopes[member] * count / len(best) for member, count in Counter(best).most_common()}


def _work(members: Iterable[TreeSettings]) -> float:
    """Roughly in proportion to the time that scoring a row takes."""
    return sum(member.n_estimators * sqrt(member.num_leaves) for member in members)
