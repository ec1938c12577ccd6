"""Makes every choice of a preset, from the rows it is given and no others."""

from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from ..arrays import Floats, Mask, sigmoid
from ..calibration import Calibration
from ..data.rows import Rows
from ..errors import DataError
from ..metrics import paired_auc_difference, point_metrics
from ..settings import NetSettings, Progress, TrainingOptions, TreeSettings
from .recipe import Recipe
from .splits import Split, customer_folds, sample, tested
from .tree_tuning import UNTUNED, tune_trees

USUAL_TRIALS = 20
MOST_NET_COLUMNS = 32  # each is a step of the LSTM; the trees read every column
COMPARED_FOLDS, COMPARED_ROWS = 2, 200_000
LEAST_AUC_GAIN = 0.0005  # on many rows even a trivial gain is significant, and a larger net is slower


def paper_recipe(options: TrainingOptions) -> Recipe:
    net = NetSettings()
    net = replace(net, epochs=options.capped(net.epochs))
    return Recipe(net, TreeSettings(), options.resampling != "none", options.seed)


def tune(rows: Rows, options: TrainingOptions, progress: Progress) -> tuple[Recipe, Floats]:
    """The default preset's recipe, and its (net, trees) out-of-fold margins."""
    trials = USUAL_TRIALS if options.trials is None else options.trials
    recipe = Recipe(
        _smallest_net(len(rows), options), UNTUNED, options.resampling == "smoteenn", options.seed
    )
    if not trials:
        return recipe, recipe.cross_validate(rows, customer_folds(rows), "Validating", progress)
    trees = tune_trees(rows, trials, options.seed, progress)
    columns = np.sort(np.argsort(-trees.gains, kind="stable")[:MOST_NET_COLUMNS])
    recipe = replace(recipe, trees=trees.settings, net_columns=tuple(columns.tolist()))
    recipe, net_margins = _tune_net(rows, recipe, trees.margins, options.resampling == "auto", progress)
    return recipe, np.stack([net_margins, trees.margins])


def _smallest_net(rows: int, options: TrainingOptions) -> NetSettings:
    """With the long schedule, which learns the curves and interactions of a few strong columns."""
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


def _gentle(net: NetSettings) -> NetSettings:
    """Short and slow, for many weak columns: the long schedule ignores those or learns their noise."""
    epochs = min(net.epochs, max(net.epochs // 4, 3))
    return replace(net, epochs=epochs, learning_rate=net.learning_rate / 3, sparsity=net.sparsity / 2)


def _tune_net(
    rows: Rows, recipe: Recipe, tree_margins: Floats, try_resampling: bool, progress: Progress
) -> tuple[Recipe, Floats]:
    """The chosen recipe, and its net's out-of-fold margins."""
    compared, rest = _divide_folds(rows)
    comparison = _Comparison(rows, tested(compared), tree_margins)
    fits, started = len(rest) + len(compared) * (3 + try_resampling), count()

    def validate(candidate: Recipe, splits: list[Split]) -> Floats:
        margins = np.full(len(rows), np.nan)
        for split in splits:
            progress("Tuning the net", next(started), fits)
            margins[split.test] = candidate.fit_net(rows.take(split.train)).margins(rows.matrix[split.test])
        return margins

    margins = validate(recipe, compared)
    gentle = replace(recipe, net=_gentle(recipe.net))
    if comparison.loss(gentle_margins := validate(gentle, compared)) < comparison.loss(margins):
        recipe, margins = gentle, gentle_margins

    larger = replace(recipe, net=replace(recipe.net, filters=16, units=16, grid=6, head_units=64))
    if comparison.prefers(larger_margins := validate(larger, compared), margins):
        recipe, margins = larger, larger_margins

    if try_resampling:
        with suppress(DataError):  # too few churners for SMOTE-ENN, so it is not used
            resampled = validate(replace(recipe, resample=True), compared)
            auc_with, auc_without = comparison.auc(resampled), comparison.auc(margins)
            recipe = replace(recipe, resampling_aucs={"auc_with": auc_with, "auc_without": auc_without})
            if auc_with > auc_without and comparison.prefers(resampled, margins):
                recipe, margins = replace(recipe, resample=True), resampled

    others = validate(recipe, rest)
    progress("Tuning the net", fits, fits)
    return recipe, np.where(np.isnan(others), margins, others)


def _divide_folds(rows: Rows) -> tuple[list[Split], list[Split]]:
    """The folds on which candidates are compared, and those that only the chosen one is fitted on."""
    splits = customer_folds(rows)
    compared, rest = splits[:COMPARED_FOLDS], splits[COMPARED_FOLDS:]
    if np.ptp(rows.labels[tested(compared)]) == 0:
        return splits, []
    if len(rows) <= COMPARED_ROWS:
        return compared, rest
    sampled = np.isin(rows.source, sample(rows, COMPARED_ROWS).source)
    return [Split(split.train & sampled, split.test) for split in compared], splits


class _Comparison:
    """Compares nets by the blend that each gives, since the blend is what is published."""

    def __init__(self, rows: Rows, seen: Mask, tree_margins: Floats) -> None:
        self.seen, self.tree_margins = seen, tree_margins[seen]
        self.labels, self.weights, self.ids = rows.labels[seen], rows.weights[seen], rows.customers[seen]

    def auc(self, margins: Floats) -> float:
        return point_metrics(self.labels, sigmoid(margins[self.seen]), weights=self.weights)["auc"]

    def loss(self, margins: Floats) -> float:
        return float(np.average((self._blend(margins) - self.labels) ** 2, weights=self.weights))

    def prefers(self, costlier: Floats, current: Floats) -> bool:
        """Whether a costlier net is shown to be better."""
        blends = self._blend(costlier), self._blend(current)
        gain, low, _ = paired_auc_difference(self.labels, *blends, weights=self.weights, groups=self.ids)
        return low > 0 and gain > LEAST_AUC_GAIN

    def _blend(self, margins: Floats) -> Floats:
        both = np.stack([margins[self.seen], self.tree_margins])
        return Calibration.fit(both, self.labels, self.weights).probabilities(both)["blend"]
