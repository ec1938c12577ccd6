"""Training from start to finish: choose on some rows, report on others, then ship a fit on them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from . import card
from .arrays import Floats
from .bundle import Bundle
from .encoder import Encoder
from .errors import DataError
from .export import export_net
from .frames import Frame
from .net_inputs import net_input
from .operating_points import OperatingPoints
from .options import Progress, TrainingOptions
from .preparation import prepare
from .recipe import Pair, Recipe
from .rows import Rows
from .splits import Split, calibration_split, customer_folds, report_split
from .tuning import paper_recipe, tune

__all__ = ["TrainingOptions", "TrainingResult", "train"]

EXPORT_CHECK_ROWS = 1_024


@dataclass(frozen=True)
class TrainingResult:
    """`held_out` and `contest` have the columns row (a position in the frame) and churn_probability.

    Each probability comes from a model that did not train on that row. `contest` holds the rows on which
    this model can fairly be compared with an earlier one.
    """

    bundle: Bundle
    held_out: pd.DataFrame
    contest: pd.DataFrame


def train(
    frame: Frame,
    labels: Any,
    *,
    ids: Any = None,
    dates: Any = None,
    horizon_days: int | None = None,
    as_of: Any = None,
    weights: Any = None,
    rival_cutoff: Any = None,
    options: TrainingOptions = TrainingOptions(),  # noqa: B008 (it is frozen)
    progress: Progress | None = None,
) -> TrainingResult:
    """Train, calibrate and blend both models on `frame` (features only) and its 0/1 `labels`.

    ids: the customer of each row, so that none is both trained on and validated on.
    dates, horizon_days: each row's date, and the length of its label's window. Validation is out of time.
    as_of: the date that date columns count back from, when the rows have no dates.
    weights: how many customers each row stands for.
    rival_cutoff: the last date that an earlier model trained on; see `TrainingResult.contest`.
    """
    progress = progress or (lambda stage, done, total: None)
    if dates is not None and horizon_days is None:
        raise DataError("Dated rows need horizon_days: the number of days in which a label counts churn.")
    progress("Reading the columns", 0, 1)
    prepared = prepare(frame, labels, ids=ids, dates=dates, as_of=as_of, weights=weights, options=options)
    progress("Reading the columns", 1, 1)
    rows = prepared.rows
    split, method = report_split(rows, horizon_days or 0)
    development, reported = rows.take(split.train), rows.take(split.test)

    margins = np.full((2, len(rows)), np.nan)
    recipe, pair, margins[:, split.train] = _develop(development, options, progress)
    points = OperatingPoints.fit(development, margins[:, split.train])
    margins[:, split.test] = pair.margins(reported.matrix)
    probabilities = points.calibration.probabilities(margins[:, split.test])
    figures = card.measure(development, reported, probabilities, points.thresholds)

    if rows.dates is None:
        held_out = contest = _predictions(rows, margins, points)
    else:
        held_out = _predictions(reported, margins[:, split.test], points)
        contest = _contest(rows, split, rival_cutoff, recipe, points, progress)
        contest = held_out if contest is None else contest

    pair, margins = _final_fit(rows, recipe, pair, margins, options, progress)
    progress("Exporting", 0, 1)
    bundle = _bundle(prepared.encoder, pair, OperatingPoints.fit(rows, margins), rows)
    bundle.card = {**card.describe(bundle, prepared, recipe, options), "validation": method, **figures}
    progress("Exporting", 1, 1)
    return TrainingResult(bundle, held_out, contest)


def _develop(rows: Rows, options: TrainingOptions, progress: Progress) -> tuple[Recipe, Pair, Floats]:
    """The recipe, the models whose figures are reported, and the margins that calibrate them."""
    if options.preset == "paper":
        recipe = paper_recipe(options)
        return recipe, *_fit_once(rows, recipe, "Training", progress)
    recipe, margins = tune(rows, options, progress)
    return recipe, recipe.fit(rows, "Measuring", progress), margins


def _final_fit(
    rows: Rows, recipe: Recipe, pair: Pair, margins: Floats, options: TrainingOptions, progress: Progress
) -> tuple[Pair, Floats]:
    """The models to ship, and the margins that calibrate them."""
    stage = "Training the final model"
    if options.preset == "paper":
        return (pair, margins) if rows.dates is None else _fit_once(rows, recipe, stage, progress)
    if rows.dates is not None:
        # The models so far never saw the newest dates. Their errors there hold drift that the final
        # model will have learned, so calibrating on them would correct it twice.
        margins = recipe.cross_validate(rows, customer_folds(rows), "Calibrating", progress)
    return recipe.fit(rows, stage, progress), margins


def _fit_once(rows: Rows, recipe: Recipe, stage: str, progress: Progress) -> tuple[Pair, Floats]:
    split, margins = calibration_split(rows), np.full((2, len(rows)), np.nan)
    pair = recipe.fit(rows.take(split.train), stage, progress)
    margins[:, split.test] = pair.margins(rows.matrix[split.test])
    return pair, margins


def _contest(
    rows: Rows, split: Split, cutoff: Any, recipe: Recipe, points: OperatingPoints, progress: Progress
) -> pd.DataFrame | None:
    """Rows after the rival's cutoff, from a model as fresh as the rival; None if the reported one is."""
    if rows.dates is None or cutoff is None:
        return None
    rival_saw = rows.dates <= np.datetime64(cutoff, "D")
    if split.train[rival_saw].all():
        return None
    later = rows.take(~rival_saw)
    if not len(later):
        return _predictions(later, np.empty((2, 0)), points)
    pair = recipe.fit(rows.take(rival_saw), "Training for the contest", progress)
    return _predictions(later, pair.margins(later.matrix), points)


def _predictions(rows: Rows, margins: Floats, points: OperatingPoints) -> pd.DataFrame:
    known = ~np.isnan(margins).any(axis=0)
    blend = points.calibration.probabilities(margins[:, known])["blend"]
    return pd.DataFrame({"row": rows.source[known], "churn_probability": blend}).sort_values(
        "row", ignore_index=True
    )


def _bundle(encoder: Encoder, pair: Pair, points: OperatingPoints, rows: Rows) -> Bundle:
    checked = rows.matrix[:EXPORT_CHECK_ROWS]
    view = pair.trees.view  # the net's is the same, as both were fitted on the same rows
    net_keras, net_onnx = export_net(
        pair.net.net, net_input(pair.net.inputs, checked, view.transform(checked))
    )
    return Bundle(
        encoder=encoder,
        view=view,
        net_inputs=pair.net.inputs,
        net_keras=net_keras,
        net_onnx=net_onnx,
        trees_text=pair.trees.booster.model_to_string(),
        calibration=points.calibration,
        threshold=points.thresholds["blend"],
        tier_cutoffs=points.tier_cutoffs,
    )
