"""Training from start to finish: choose on some rows, report on others, then fit the models to save."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, sigmoid
from ..bundle import Bundle
from ..data.frames import Frame
from ..data.rows import EVERY_FOLD, FOLDS, NO_FOLD, Rows
from ..errors import ChurnModelError, DataError
from ..members import ForestMember, Member, NetMember, TreeMember, margins_of
from ..network.export import keras_file, onnx_file
from ..reasons.labels import plain_labels
from ..reasons.norms import Norms
from ..settings import Progress, TrainingOptions
from . import card
from .operating_points import OperatingPoints
from .preparation import prepare
from .recipe import Pair, Recipe, part_of
from .seasons import find_season, without_season
from .splits import Split, calibration_split, customer_folds, report_split
from .tuning import paper_recipe, tune

EXPORT_CHECK_ROWS, EXPORT_TOLERANCE = 1_024, 1e-5  # in probability


@dataclass(frozen=True)
class TrainingResult:
    """`held_out` and `contest` have the columns row (a position in the frame) and churn_probability.

    Each probability comes from a model that did not train on that row. Without dates, `held_out` is
    every row as the bundle's fold models score it. `contest` holds the rows on which this model can fairly
    be compared with the champion.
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
    rival_cutoff: the last date that the champion (the model in use) trained on; see `TrainingResult.contest`.
    """
    progress = progress or (lambda stage, done, total: None)
    if dates is not None and horizon_days is None:
        raise DataError("Dated rows need horizon_days: the number of days in which a label counts churn.")
    progress("Reading the columns", 0, 1)
    prepared = prepare(frame, labels, ids=ids, dates=dates, as_of=as_of, weights=weights, options=options)
    progress("Reading the columns", 1, 1)
    rows = prepared.rows
    split, method = report_split(rows, horizon_days or 0)
    customer_folds(rows)  # refuses too few customers before any time is spent
    development, reported = rows.take(split.train), rows.take(split.test)

    # The reported rows have no part in the season that they are predicted with.
    early_season, season = (find_season(own, horizon_days or 0) for own in (development, rows))
    recipe, measured, margins = _develop(without_season(development, early_season), options, progress)
    points = OperatingPoints.fit(development, margins, early_season)
    reported_margins = measured.margins(reported.matrix)
    probabilities = points.probabilities(reported, reported_margins)
    figures = card.measure(development, reported, probabilities, points.thresholds)
    figures["rule"] = card.measure_rule(development, reported, prepared.encoder)

    # Undated rows are reported on fold 0, so the models that were measured have left that fold out.
    levelled = without_season(rows, season)
    members, margins = _fold_models(levelled, recipe, {0: measured} if rows.dates is None else {}, progress)
    saved = OperatingPoints.fit(rows, margins, season)
    if rows.dates is None:
        held_out = contest = _predictions(rows, margins, saved)
    else:
        held_out = _predictions(reported, reported_margins, points)
        later = _contest(without_season(rows, early_season), split, rival_cutoff, recipe, points, progress)
        contest = held_out if later is None else later

    final = recipe.fit(levelled, "Training the final model", progress)
    progress("Exporting", 0, 1)
    if ids is None:  # nothing could tell a scored row's fold
        members = []
    other_folds = tuple(number for number in EVERY_FOLD if not any(number in m.folds for m in members))
    bundle = Bundle(
        encoder=prepared.encoder,
        members=[*_members(final, other_folds, rows), *members],
        net_keras=keras_file(final.net.net),
        calibration=saved.calibration,
        threshold=saved.thresholds["blend"],
        tier_cutoffs=saved.tier_cutoffs,
        season=saved.season,
        norms=Norms.learn(prepared.encoder.columns_, rows),
    )
    bundle.card = {**card.describe(bundle, prepared, recipe, options), "validation": method, **figures}
    bundle.card["season"] = card.describe_season(rows, saved.season, measured_with=points.season)
    bundle.card["labels"] = plain_labels(bundle.card)
    progress("Exporting", 1, 1)
    return TrainingResult(bundle, held_out, contest)


def _develop(rows: Rows, options: TrainingOptions, progress: Progress) -> tuple[Recipe, Pair, Floats]:
    """The recipe, the models whose figures are reported, and the margins that calibrate them."""
    if options.preset == "default":
        recipe, margins = tune(rows, options, progress)
        return recipe, recipe.fit(rows, "Measuring", progress), margins
    recipe, split, margins = paper_recipe(options), calibration_split(rows), np.full((2, len(rows)), np.nan)
    pair = recipe.fit(rows.take(split.train), "Measuring", progress)
    margins[:, split.test] = pair.margins(rows.matrix[split.test])
    return recipe, pair, margins


def _fold_models(
    rows: Rows, recipe: Recipe, fitted: dict[int, Pair], progress: Progress
) -> tuple[list[Member], Floats]:
    """Members for each fold that has customers, and every row's margins from those that left it out."""
    folds, stage = rows.folds, "Training the fold models"
    missing = [number for number in range(FOLDS) if number in folds and number not in fitted]
    pairs = dict(fitted)
    for done, number in enumerate(missing):
        others, report = rows.take(folds != number), part_of(progress, done, len(missing))
        try:
            pairs[number] = recipe.fit(others, stage, report)
        except DataError:  # the other folds have too few churners for SMOTE-ENN
            pairs[number] = replace(recipe, resample=False).fit(others, stage, report)
    members = [member for number, pair in pairs.items() for member in _members(pair, (number,), rows)]
    return members, margins_of(members, rows.matrix, folds)


def _contest(
    rows: Rows, split: Split, cutoff: Any, recipe: Recipe, points: OperatingPoints, progress: Progress
) -> pd.DataFrame | None:
    """Rows after the champion's cutoff, from a model trained up to it; None if the measured one was."""
    if rows.dates is None or cutoff is None:
        return None
    champion_saw = rows.dates <= np.datetime64(cutoff, "D")
    if split.train[champion_saw].all():
        return None
    later = rows.take(~champion_saw)
    if not len(later):
        return _predictions(later, np.empty((2, 0)), points)
    pair = recipe.fit(rows.take(champion_saw), "Training for the comparison", progress)
    return _predictions(later, pair.margins(later.matrix), points)


def _predictions(rows: Rows, margins: Floats, points: OperatingPoints) -> pd.DataFrame:
    blend, order = points.probabilities(rows, margins)["blend"], np.argsort(rows.source)
    return pd.DataFrame({"row": rows.source[order], "churn_probability": blend[order]})


def _members(pair: Pair, folds: tuple[int, ...], rows: Rows) -> list[Member]:
    """The pair as it is saved, to score the rows of `folds`."""
    suffix = "" if NO_FOLD in folds else f"-fold{folds[0]}"
    view = pair.trees.view  # the net's is the same, but for column pairs that it does not read
    content, checked = onnx_file(pair.net.net), rows.matrix[:EXPORT_CHECK_ROWS]
    net = NetMember(file=f"net{suffix}.onnx", content=content, view=view, folds=folds, inputs=pair.net.inputs)
    exported = sigmoid(net.margins(checked, view.transform(checked), threads=1))
    if not (gap := np.abs(exported - sigmoid(pair.net.margins(checked))).max()) <= EXPORT_TOLERANCE:
        raise ChurnModelError(
            f"The net's ONNX export differs from Keras by {gap:.2g}, so the model was not kept. "
            "Install the locked versions of keras, onnx and onnxruntime."
        )
    trees, forest = pair.trees.text.encode(), pair.trees.forest_text.encode()
    members = [net, TreeMember(file=f"trees{suffix}.txt", content=trees, view=view, folds=folds)]
    if forest:
        file, weight = f"forest{suffix}.txt", pair.trees.forest_weight
        members.append(ForestMember(file=file, content=forest, view=view, folds=folds, weight=weight))
    return members
