"""The choices that tuning makes, and fitting both models from them."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats
from ..data.numeric_view import ColumnPair
from ..data.rows import Rows
from ..network.fitting import NetModel, OnEpoch, fit_net_model
from ..settings import NetSettings, Progress, TreeSettings
from ..trees.boosting import TreeModel, fit_ensemble
from .splits import Split, sample


@dataclass(frozen=True)
class Pair:
    """A net and trees, fitted on the same rows."""

    net: NetModel
    trees: TreeModel

    def margins(self, matrix: Floats) -> Floats:
        return np.stack([self.net.margins(matrix), self.trees.margins(matrix)])


@dataclass(frozen=True)
class Recipe:
    net: NetSettings
    trees: dict[TreeSettings, float]  # each member of the ensemble, and its weight
    resample: bool
    seed: int
    net_columns: tuple[int, ...] | None = None
    most_net_rows: int | None = None
    column_pairs: tuple[ColumnPair, ...] = ()
    resampling_aucs: dict[str, float] = field(default_factory=dict)

    def fit(self, rows: Rows, stage: str, progress: Progress) -> Pair:
        net = self.fit_net(rows, lambda done, total: progress(stage, done, total + 1))
        trees = fit_ensemble(rows, self.trees, self.seed, self.column_pairs)
        progress(stage, self.net.epochs + 1, self.net.epochs + 1)
        return Pair(net, trees)

    def fit_net(self, rows: Rows, on_epoch: OnEpoch | None = None) -> NetModel:
        first_rows = len(sample(rows, self.most_net_rows or len(rows)))
        return fit_net_model(
            rows,
            self.net,
            self.seed,
            resample=self.resample,
            columns=self.net_columns,
            first_rows=first_rows,
            on_epoch=on_epoch,
        )

    def cross_validate(self, rows: Rows, splits: list[Split], stage: str, progress: Progress) -> Floats:
        """(net, trees) margins from models that did not train on the row; NaN where no split tests it."""
        margins = np.full((2, len(rows)), np.nan)
        for number, split in enumerate(splits):
            pair = self.fit(rows.take(split.train), stage, part_of(progress, number, len(splits)))
            margins[:, split.test] = pair.margins(rows.matrix[split.test])
        return margins


def part_of(progress: Progress, number: int, parts: int) -> Progress:
    return lambda stage, done, total: progress(stage, number * total + done, parts * total)
