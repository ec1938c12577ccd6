"""Chooses the net's size, and whether it learns from SMOTE-ENN's rows. A tie goes to the cheaper choice."""

from dataclasses import replace
from itertools import count

import numpy as np

from .arrays import Floats, sigmoid
from .calibration import Calibration
from .errors import DataError
from .hyperparameters import NetSettings
from .metrics import paired_auc_difference, point_metrics
from .options import Progress, TrainingOptions
from .recipe import Recipe
from .rows import Rows
from .splits import Split, customer_folds, tested

COMPARED_FOLDS = 2
LEAST_AUC_GAIN = 0.0005  # on many rows even a trivial gain is significant, and size is paid for every night


def smallest_net(rows: int, options: TrainingOptions) -> NetSettings:
    """The penalty, not early stopping, holds back overfitting, so the epochs follow from the rows alone."""
    return NetSettings(
        layout="embedded",
        kernel_size=3,
        filters=8,
        units=8,
        grid=4,
        reduction=4,
        head_units=32,
        dropout=(0.0, 0.0, 0.0),
        optimizer="adamw",
        learning_rate=0.025,
        weight_decay=0.05,
        sparsity=0.06,
        batch_size=128 if rows < 100_000 else 256,
        epochs=options.capped(round(float(np.clip(24 * (8_000 / rows) ** 0.4, 4, 30)))),
    )


def tune_net(
    rows: Rows, recipe: Recipe, tree_margins: Floats, try_resampling: bool, progress: Progress
) -> tuple[Recipe, Floats]:
    """The chosen recipe, and its net's out-of-fold margins."""
    splits = customer_folds(rows)
    compared, rest = splits[:COMPARED_FOLDS], splits[COMPARED_FOLDS:]
    seen = tested(compared)
    labels, weights, customers = rows.labels[seen], rows.weights[seen], rows.customers[seen]
    fits, started = len(splits) + len(compared) * (1 + try_resampling), count()

    def validate(candidate: Recipe, chosen: list[Split]) -> Floats:
        margins = np.full(len(rows), np.nan)
        for split in chosen:
            progress("Tuning the net", next(started), fits)
            margins[split.test] = candidate.fit_net(rows.take(split.train)).margins(rows.matrix[split.test])
        return margins

    def blend(margins: Floats) -> Floats:
        both = np.stack([margins[seen], tree_margins[seen]])
        return Calibration.fit(both, labels, weights).probabilities(both)["blend"]

    def improves(challenger: Floats, holder: Floats) -> bool:
        gain, low, _ = paired_auc_difference(
            labels, blend(challenger), blend(holder), weights=weights, groups=customers
        )
        return low > 0 and gain > LEAST_AUC_GAIN

    margins = validate(recipe, compared)
    larger = replace(recipe, net=replace(recipe.net, filters=16, units=16, grid=6, head_units=64))
    if improves(larger_margins := validate(larger, compared), margins):
        recipe, margins = larger, larger_margins

    if try_resampling:
        try:
            resampled = validate(replace(recipe, resample=True), compared)
        except DataError:  # too few churners are left for it, which settles the question
            pass
        else:
            aucs = {
                name: point_metrics(labels, sigmoid(own[seen]), weights=weights)["auc"]
                for name, own in (("auc_with", resampled), ("auc_without", margins))
            }
            helps = aucs["auc_with"] > aucs["auc_without"] and improves(resampled, margins)
            recipe, margins = (
                replace(recipe, resample=helps, resampling_aucs=aucs),
                resampled if helps else margins,
            )

    margins = np.where(seen, margins, validate(recipe, rest))
    progress("Tuning the net", fits, fits)
    return recipe, margins
