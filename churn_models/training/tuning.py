"""Makes every choice of a preset, from the rows it is given and no others."""

from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from ..arrays import Floats, Mask, sigmoid
from ..calibration import Calibration, calibrated_loss
from ..data.rows import Rows
from ..errors import DataError
from ..metrics import paired_auc_difference, point_metrics
from ..settings import NetSettings, Progress, TrainingOptions, TreeSettings
from .portfolio import UNTUNED
from .recipe import Recipe
from .splits import Split, customer_folds, newest_period, sample, tested
from .tree_tuning import tune_trees

MOST_NET_COLUMNS = 32  # each is a step of the LSTM; the trees read every column
MOST_NET_ROWS = 200_000  # the trees learn from every row
COMPARED_ROWS = 60_000
ENOUGH_ROWS = 400  # of the rarer class, to compare nets on or to calibrate the measured one
LEAST_AUC_GAIN = 0.0005  # on many rows even a trivial gain is significant, and resampling is slow
# The long schedule takes four times as long. These are the net's loss, as a multiple of the trees'.
WORTH_TRYING_LONG, WORTH_KEEPING_LONG = 1.3, 1.03


def paper_recipe(options: TrainingOptions) -> Recipe:
    net = NetSettings()
    net = replace(net, epochs=options.capped(net.epochs))
    return Recipe(net, {TreeSettings(): 1.0}, options.resampling != "none", options.seed)


def tune(rows: Rows, options: TrainingOptions, progress: Progress) -> tuple[Recipe, Floats]:
    """The default preset's recipe, and its (net, trees) out-of-fold margins."""
    net, resample = _long_net(len(rows), options), options.resampling == "smoteenn"
    recipe = Recipe(net, {UNTUNED: 1.0}, resample, options.seed, most_net_rows=MOST_NET_ROWS)
    if options.trials == 0:
        return recipe, recipe.cross_validate(rows, customer_folds(rows), "Validating", progress)
    trees = tune_trees(rows, options.trials, options.seed, progress)
    columns = np.sort(np.argsort(-trees.gains, kind="stable")[:MOST_NET_COLUMNS])
    recipe = replace(
        recipe, trees=trees.weights, column_pairs=trees.pairs, net_columns=tuple(columns.tolist())
    )
    recipe, net_margins = _tune_net(rows, recipe, trees.margins, options.resampling == "auto", progress)
    return recipe, np.stack([net_margins, trees.margins])


def _long_net(rows: int, options: TrainingOptions) -> NetSettings:
    """A small net with the long schedule, which learns the curves and interactions of a few strong columns."""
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
        epochs=options.capped(round(float(np.clip(24 * (8_000 / rows) ** 0.5, 2, 30)))),
    )


def _gentle(net: NetSettings, rows: int) -> NetSettings:
    """Short and slow, for many weak columns: the long schedule ignores those or learns their noise."""
    epochs = min(net.epochs, max(net.epochs // 4, 3 if rows < 100_000 else 1))
    return replace(net, epochs=epochs, learning_rate=net.learning_rate / 3, sparsity=net.sparsity / 2)


def _tune_net(
    rows: Rows, recipe: Recipe, tree_margins: Floats, try_resampling: bool, progress: Progress
) -> tuple[Recipe, Floats]:
    """The chosen recipe, and its net's out-of-fold margins."""
    compared, rest = _divide_folds(rows)
    comparison = _Comparison(rows, tested(compared), tree_margins)
    fits, started = len(rest) + len(compared) * (2 + try_resampling), count()

    def validate(candidate: Recipe, splits: list[Split]) -> Floats:
        margins = np.full(len(rows), np.nan)
        for split in splits:
            progress("Tuning the net", next(started), fits)
            margins[split.test] = candidate.fit_net(rows.take(split.train)).margins(rows.matrix[split.test])
        return margins

    long, gentle = recipe, replace(recipe, net=_gentle(recipe.net, len(rows)))
    gentle_margins = validate(gentle, compared)
    recipe, margins = gentle, gentle_margins
    if (gentle_loss := comparison.relative_loss(margins)) < WORTH_TRYING_LONG:
        long_margins = validate(long, compared)
        if comparison.relative_loss(long_margins) < min(gentle_loss, WORTH_KEEPING_LONG):
            recipe, margins = long, long_margins

    if try_resampling:
        with suppress(DataError):  # too few churners for SMOTE-ENN, so it is not used
            resampling = replace(gentle, resample=True)
            resampled = validate(resampling, compared)
            auc_with, auc_without = comparison.auc(resampled), comparison.auc(gentle_margins)
            if auc_with > auc_without and comparison.prefers(resampled, margins):
                recipe, margins = resampling, resampled
            recipe = replace(recipe, resampling_aucs={"auc_with": auc_with, "auc_without": auc_without})

    others = validate(recipe, rest)
    progress("Tuning the net", fits, fits)
    return recipe, np.where(np.isnan(others), margins, others)


def _divide_folds(rows: Rows) -> tuple[list[Split], list[Split]]:
    """The folds on which candidates are compared, and those that only the chosen one is fitted on."""
    splits = customer_folds(rows)
    needed = 1 if rows.rarer_class(splits[0].test) >= ENOUGH_ROWS else 2
    compared, rest = splits[:needed], splits[needed:]
    if np.ptp(rows.labels[tested(compared)]) == 0:
        return splits, []
    if len(rows) <= COMPARED_ROWS:
        is_enough = rows.rarer_class(tested(compared) & newest_period(rows)) >= ENOUGH_ROWS
        return compared, [] if is_enough else rest
    sampled = np.isin(rows.source, sample(rows, COMPARED_ROWS).source)
    return [Split(split.train & sampled, split.test & sampled) for split in compared], splits


class _Comparison:
    """Compares nets on the rows that are `seen`, beside the trees."""

    def __init__(self, rows: Rows, seen: Mask, tree_margins: Floats) -> None:
        self.seen, self.tree_margins = seen, tree_margins[seen]
        self.labels, self.weights, self.ids = rows.labels[seen], rows.weights[seen], rows.customers[seen]

    def auc(self, margins: Floats) -> float:
        return point_metrics(self.labels, sigmoid(margins[self.seen]), weights=self.weights)["auc"]

    def relative_loss(self, margins: Floats) -> float:
        """The net's own, over the trees'. Two schedules' blends differ too little to tell from chance."""
        net, trees = (calibrated_loss(own, self.labels, self.weights) for own in self._both(margins))
        return net / trees

    def prefers(self, costlier: Floats, current: Floats) -> bool:
        """Whether a costlier net is shown to be better."""
        blends = self._blend(costlier), self._blend(current)
        gain, low, _ = paired_auc_difference(self.labels, *blends, weights=self.weights, groups=self.ids)
        return low > 0 and gain > LEAST_AUC_GAIN

    def _blend(self, margins: Floats) -> Floats:
        both = self._both(margins)
        return Calibration.fit(both, self.labels, self.weights).probabilities(both)["blend"]

    def _both(self, margins: Floats) -> Floats:
        return np.stack([margins[self.seen], self.tree_margins])
