"""Chooses how long the net trains, how large it is, and whether it learns from SMOTE-ENN's rows."""

import numpy as np

from .arrays import Floats
from .hyperparameters import NetSettings
from .options import Progress, TrainingOptions
from .recipe import Recipe
from .rows import Rows
from .splits import customer_folds


def untuned_net(rows: int, options: TrainingOptions) -> NetSettings:
    return NetSettings(
        layout="embedded",
        kernel_size=3,
        filters=8,
        units=8,
        grid=4,
        reduction=4,
        head_units=32,
        dropout=(0.0, 0.0, 0.1),
        optimizer="adamw",
        learning_rate=0.005,
        weight_decay=0.05,
        batch_size=128,
        epochs=options.capped(int(np.clip(3_000_000 // rows, 3, 15))),
    )


def tune_net(
    rows: Rows, recipe: Recipe, tree_margins: Floats, options: TrainingOptions, progress: Progress
) -> tuple[Recipe, Floats]:
    margins = np.full(len(rows), np.nan)
    for split in customer_folds(rows):
        margins[split.test] = recipe.fit_net(rows.take(split.train)).margins(rows.matrix[split.test])
    return recipe, margins
