"""Champion against challenger, on the same rows, each by a model that was not trained on them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_models import TrainingResult
from churn_models.arrays import Floats, Integers
from churn_models.data.frames import column_at
from churn_models.errors import DataError
from churn_models.metrics import paired_auc_difference

from ..snapshot.loaded_model import LoadedModel, id_index
from ..store.records import Model
from ..store.registry import Registry, beats_chance
from .history import History

LEAST_OF_EACH_CLASS = 10
AUC_TOLERANCE = 0.02  # no finite test shows that two models are equal, only that a loss is smaller than this


@dataclass(frozen=True)
class Verdict:
    status: Literal["champion", "challenger", "rejected"]
    reason: str


@dataclass(frozen=True)
class Comparison:
    rows: Integers  # of the history
    challenger: Floats
    champion: Floats


def compare(
    registry: Registry,
    champion: Model | None,
    loaded: LoadedModel | None,
    history: History,
    result: TrainingResult,
) -> Verdict:
    """`loaded` is the champion, unless its files are lost."""
    auc = result.bundle.card["metrics"]["blend"]["auc"]
    own = f"held-out AUC {auc['value']:.3f}, 95% interval {auc['low']:.3f} to {auc['high']:.3f}"
    if not beats_chance(auc["value"], auc["low"]):
        return Verdict(
            "rejected", f"It cannot be told from chance ({own}). It needs more churners or better columns."
        )
    if champion is None:
        return Verdict("champion", f"It is the first model that beats chance ({own}).")

    version = f"version {champion.model_version}"
    reason = f"It cannot be compared with {version}: there are no rows that both can predict unseen ({own})."
    for comparison in _comparisons(registry, champion, loaded, history, result):
        rows = comparison.rows
        if np.bincount(history.labels[rows], minlength=2).min() < LEAST_OF_EACH_CLASS:
            continue
        difference, low, high = paired_auc_difference(
            history.labels[rows],
            comparison.challenger,
            comparison.champion,
            weights=None if history.weights is None else history.weights[rows],
            groups=id_index(history.ids.take(rows)),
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


def training_rows(history: History, result: TrainingResult, version: int) -> pa.Table:
    """What a later challenger is compared with: each customer's newest held-out row, for churn_training_rows."""
    rows = result.held_out["row"].to_numpy()
    rows = rows[np.argsort(history.days(rows), kind="stable")]
    rows = rows[~id_index(history.ids.take(rows)).duplicated(keep="last")]
    columns = {
        "model_version": pa.repeat(version, len(rows)),
        "customer_id": history.ids.take(rows),
        "churned": history.labels[rows],
        "held_out_probability": history.out_of_fold(result.bundle, rows),
        "row_date": pa.nulls(len(rows), pa.date32()) if history.dates is None else history.dates[rows],
    }
    return pa.table(columns).sort_by("customer_id")


def _comparisons(
    registry: Registry, champion: Model, loaded: LoadedModel | None, history: History, result: TrainingResult
) -> Iterator[Comparison]:
    """The fair comparisons, the one on today's data first."""
    if bool(champion.trained_through) != (history.dates is not None):
        return  # "has left by now" and "leaves within the horizon" are different questions
    stored = _stored_at_training(registry, champion, history, result)
    with suppress(DataError):  # the history no longer has one of the champion's columns
        its_history = history.as_the_champion_knows_it()
        if loaded and not _is_rewritten(loaded, its_history, stored):
            yield _scored_now(loaded, its_history, result)
    if history.dates is None or champion.horizon_days == history.settings.horizon_days:
        yield stored


def _is_rewritten(champion: LoadedModel, history: History, stored: Comparison) -> bool:
    """Whether the champion now does worse on the rows that it knew. Such data cannot be used against it."""
    labels = history.labels[stored.rows]
    if np.bincount(labels, minlength=2).min() < LEAST_OF_EACH_CLASS:
        return False
    now = history.out_of_fold(champion.bundle, stored.rows)
    return paired_auc_difference(labels, now, stored.champion)[0] < -AUC_TOLERANCE


def _scored_now(champion: LoadedModel, history: History, result: TrainingResult) -> Comparison:
    """The champion scores dates after its last, or customers that one of its models left out."""
    rows, challenger = result.contest["row"].to_numpy(), result.contest["churn_probability"].to_numpy()
    if last := champion.record.trained_through:
        unseen, folds = history.days(rows) > np.datetime64(last), np.full(len(rows), -1)
    else:
        folds = champion.seen.folds(history.ids.take(rows), history.days(rows))
        unseen = (folds < 0) | champion.bundle.has_fold_models
    rows = rows[unseen]
    return Comparison(rows, challenger[unseen], history.predict(champion.bundle, rows, folds[unseen]))


def _stored_at_training(
    registry: Registry, champion: Model, history: History, result: TrainingResult
) -> Comparison:
    """Out-of-fold predictions of both, for rows whose label has not changed since.

    Where it has, only the challenger saw the data that led up to it, and would win by that alone.
    """
    stored = registry.training_rows(champion, "customer_id churned row_date held_out_probability")
    then = stored.to_pandas(date_as_object=False).assign(customer_id=id_index(column_at(stored, 0)))
    now = pd.DataFrame(
        {"customer_id": id_index(history.ids), "churned": history.labels, "row_date": history.dates}
    )
    keys = ["customer_id", "churned"] if history.dates is None else list(now)
    shared = now.reset_index().merge(then.dropna(subset="held_out_probability"), on=keys)
    rows = shared["index"].to_numpy()
    return Comparison(
        rows, history.out_of_fold(result.bundle, rows), shared["held_out_probability"].to_numpy()
    )
