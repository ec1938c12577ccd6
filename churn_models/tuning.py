"""Makes every choice of a preset, from the rows it is given and no others."""

from dataclasses import replace

import numpy as np

from .arrays import Floats
from .hyperparameters import NetSettings, TreeSettings
from .net_tuning import smallest_net, tune_net
from .options import Progress, TrainingOptions
from .recipe import Recipe
from .rows import Rows
from .splits import customer_folds
from .tree_tuning import UNTUNED, tune_trees

USUAL_TRIALS = 20
MOST_NET_COLUMNS = 32  # each is a step of the LSTM; the trees read every column


def paper_recipe(options: TrainingOptions) -> Recipe:
    net = NetSettings()
    net = replace(net, epochs=options.capped(net.epochs))
    return Recipe(net, TreeSettings(), options.resampling != "none", options.seed)


def tune(rows: Rows, options: TrainingOptions, progress: Progress) -> tuple[Recipe, Floats]:
    """The default preset's recipe, and its (net, trees) out-of-fold margins."""
    trials = USUAL_TRIALS if options.trials is None else options.trials
    recipe = Recipe(smallest_net(len(rows), options), UNTUNED, options.resampling == "smoteenn", options.seed)
    if not trials:
        return recipe, recipe.cross_validate(rows, customer_folds(rows), "Validating", progress)
    trees = tune_trees(rows, trials, options.seed, progress)
    columns = np.sort(np.argsort(-trees.gains, kind="stable")[:MOST_NET_COLUMNS])
    recipe = replace(recipe, trees=trees.settings, net_columns=tuple(columns.tolist()))
    recipe, net_margins = tune_net(rows, recipe, trees.margins, options.resampling == "auto", progress)
    return recipe, np.stack([net_margins, trees.margins])
