"""Tests whether the treatment was assigned at random: then no model can tell who got it."""

from collections.abc import Sequence

import lightgbm as lgb
import numpy as np
from sklearn.metrics import roc_auc_score

from ..data.rows import FOLDS
from ..errors import DataError
from .boosting import TREES
from .design import design_of, learn_terms
from .experiment import Assignment, places

MOST_ROWS = 200_000
# Both must hold. With enough rows, a flaw too small to matter is many standard errors.
LEAST_ERRORS, LEAST_AUC = 4.5, 0.52
MOST_NAMED = 3


def require_random(assignment: Assignment, names: Sequence[str], subject: str) -> None:
    """`names` are the matrix's columns, and `subject` is what the message calls the treatment."""
    columns, folds = list(assignment.matrix.T), assignment.folds
    if len(np.unique(folds)) < FOLDS or not (terms := learn_terms(columns, assignment.level_counts)):
        return
    design, surprise = design_of(terms, columns), assignment.treated - assignment.propensity
    scores, gains = np.zeros(len(folds)), np.zeros(len(names))
    for fold in range(FOLDS):
        others = np.flatnonzero(folds != fold)
        others = others[:: 1 + len(others) // MOST_ROWS]
        booster = lgb.train(TREES, lgb.Dataset(design[others], surprise[others]), 30)
        scores[folds == fold] = booster.predict(design[folds == fold], num_threads=1)
        np.add.at(gains, [term.column for term in terms], booster.feature_importance("gain"))
    ranks = 0.5 - places(scores, folds)
    link = assignment.mean(surprise * ranks)
    auc = roc_auc_score(assignment.treated, ranks, sample_weight=assignment.arm_weights)
    if link.value > LEAST_ERRORS * link.error and auc >= LEAST_AUC:
        telling = [
            names[column] for column in np.argsort(-gains)[:MOST_NAMED] if gains[column] > gains.max() / 3
        ]
        raise DataError(
            f"{subject} was not assigned at random: it can be predicted from {', '.join(map(repr, telling))} "
            f"(held-out AUC {auc:.2f}, where chance is 0.50)."
        )
