"""SMOTE-ENN, as in section 3.2.4 of the CoAttention paper. Call it only on rows that are trained on."""

import math

import numpy as np
from imblearn.combine import SMOTEENN

from ..arrays import Floats, Integers
from ..errors import DataError

FEWEST_PER_CLASS = 6  # SMOTE draws among a row's five nearest neighbours
BLOCK_ROWS = 35_000  # finding neighbours takes quadratic time, so more rows are resampled in blocks
WEIGHT_SCALE = 1e-9


def smote_enn(
    inputs: Floats, labels: Integers, weights: Floats, seed: int
) -> tuple[Floats, Integers, Floats]:
    """Add churners between neighbouring ones, then drop every row whose neighbours have the other label."""
    rarer = _require_both_classes(labels, FEWEST_PER_CLASS, "before")
    # The weight is added as a column, too small to change which rows are neighbours.
    joined = np.column_stack([inputs.reshape(len(inputs), -1), (weights * WEIGHT_SCALE).astype(np.float32)])
    blocks = min(math.ceil(len(labels) / BLOCK_ROWS), rarer // FEWEST_PER_CLASS)
    by_class = np.argsort(labels, kind="stable")
    sampler = SMOTEENN(random_state=seed)
    parts = [
        sampler.fit_resample(joined[rows], labels[rows])
        for rows in (np.sort(by_class[block::blocks]) for block in range(blocks))
    ]
    joined, labels = (np.concatenate(part) for part in zip(*parts, strict=True))
    _require_both_classes(labels, 1, "after")
    return joined[:, :-1].reshape(-1, *inputs.shape[1:]), labels, joined[:, -1] / WEIGHT_SCALE


def _require_both_classes(labels: Integers, fewest: int, when: str) -> int:
    stayed, churned = np.bincount(labels, minlength=2)
    if min(stayed, churned) < fewest:
        raise DataError(
            f"SMOTE-ENN has {churned:,} churners and {stayed:,} other rows {when} resampling, and needs "
            f'{fewest} of each. Train on more history, or set resampling to "none".'
        )
    return int(min(stayed, churned))
