"""Champion against challenger, on the same rows, each by a model that was not trained on them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn_models.bundle import Bundle
from churn_models.errors import DataError
from churn_models.frames import as_text
from churn_models.metrics import paired_auc_difference
from churn_models.training import TrainingResult

from .. import registry
from ..project import Project
from .history import History
from .trained_rows import SeenLabels, out_of_fold, stored_rows

LEAST_OF_EACH_CLASS = 10
AUC_TOLERANCE = 0.02  # no finite test shows that two models are equal, only that a loss is smaller than this


@dataclass(frozen=True)
class Verdict:
    status: Literal["champion", "challenger", "rejected"]
    reason: str


@dataclass(frozen=True)
class Comparison:
    rows: NDArray[np.intp]  # of the history
    challenger: NDArray[np.float64]
    champion: NDArray[np.float64]


def judge(
    project: Project, champion: Any, bundle: Bundle | None, history: History, result: TrainingResult
) -> Verdict:
    """`bundle` is the champion's, unless its files are lost."""
    auc = result.bundle.card["metrics"]["blend"]["auc"]
    own = f"held-out AUC {auc['value']:.3f}, 95% interval {auc['low']:.3f} to {auc['high']:.3f}"
    if not registry.beats_chance(auc["value"], auc["low"]):
        return Verdict(
            "rejected", f"It cannot be told from chance ({own}). It needs more churners or better columns."
        )
    if champion is None:
        return Verdict("champion", f"It is the first model that beats chance ({own}).")

    version = f"version {champion.model_version}"
    reason = f"It cannot be compared with {version}: there are no rows that both can predict unseen ({own})."
    for comparison in _comparisons(project, champion, bundle, history, result):
        rows = comparison.rows
        if np.bincount(history.labels[rows], minlength=2).min() < LEAST_OF_EACH_CLASS:
            continue
        difference, low, high = paired_auc_difference(
            history.labels[rows],
            comparison.challenger,
            comparison.champion,
            weights=None if history.weights is None else history.weights[rows],
            groups=as_text(history.ids.take(rows)).to_numpy(zero_copy_only=False),
        )
        figures = (
            f"AUC {difference:+.4f} on {len(rows):,} unseen rows, 95% interval {low:+.4f} to {high:+.4f}"
        )
        if high < 0:
            return Verdict("rejected", f"It is worse than {version} ({figures}).")
        if low > -AUC_TOLERANCE:
            return Verdict("champion", f"It is not worse than {version} ({figures}).")
        reason = f"The rows are too few to show that it is not worse than {version} ({figures})."
    return Verdict("challenger", reason)


def _comparisons(
    project: Project, champion: Any, bundle: Bundle | None, history: History, result: TrainingResult
) -> Iterator[Comparison]:
    """The fair comparisons, the one on the newest data first."""
    if (champion.trained_through is None) != (history.dates is None):
        return  # "has left by now" and "leaves within the horizon" are different questions
    if history.dates is None:
        yield _stored_at_training(project, champion, history, result)
    if bundle is not None:
        with suppress(DataError):  # the history no longer has one of the champion's columns
            yield _scored_now(project, champion, bundle, history, result)
    if history.dates is not None and champion.horizon_days == project.settings.data.horizon_days:
        yield _stored_at_training(project, champion, history, result)


def _scored_now(
    project: Project, champion: Any, bundle: Bundle, history: History, result: TrainingResult
) -> Comparison:
    """The champion scores dates after its last, or customers that one of its models left out."""
    rows, challenger = result.contest["row"].to_numpy(), result.contest["churn_probability"].to_numpy()
    if history.dates is not None:
        unseen, folds = history.dates[rows] > np.datetime64(champion.trained_through), np.full(len(rows), -1)
    else:
        folds = SeenLabels.of(project, champion).folds(history.ids.take(rows), history.days(rows))
        unseen = (folds < 0) | bundle.has_fold_models
    rows = rows[unseen]
    return Comparison(rows, challenger[unseen], history.predict(bundle, rows, folds[unseen]))


def _stored_at_training(
    project: Project, champion: Any, history: History, result: TrainingResult
) -> Comparison:
    """Out-of-fold predictions of both, for rows whose label has not changed since.

    Where it has, only the challenger saw the data that led up to it, and would win by that alone.
    """
    then = stored_rows(project, champion.model_version)
    keys = ["customer_id", "churned", *["row_date"] * (history.dates is not None)]
    now = pd.DataFrame(
        {
            "customer_id": as_text(history.ids).to_pandas(),
            "churned": history.labels,
            "row_date": history.dates,
        }
    )
    stored = then.set_column(0, "customer_id", as_text(then["customer_id"].combine_chunks()))
    shared = now.reset_index().merge(stored.to_pandas(date_as_object=False), on=keys)
    shared = shared.dropna(subset="held_out_probability")
    rows = shared["index"].to_numpy()
    return Comparison(
        rows, out_of_fold(result.bundle, history, rows), shared["held_out_probability"].to_numpy()
    )
