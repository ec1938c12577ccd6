"""Champion against challenger, on the same rows, which neither was trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn_models.errors import BundleError, DataError
from churn_models.frames import as_text, column_at
from churn_models.metrics import paired_auc_difference
from churn_models.training import TrainingResult

from .. import registry
from ..errors import UsageError
from ..project import Project
from . import memory
from .history import History

LEAST_OF_EACH_CLASS = 10
NOTHING = pa.table({"churned": pa.array([], pa.bool_())})


@dataclass(frozen=True)
class Verdict:
    earned: bool
    reason: str


def judge(project: Project, champion: Any, history: History, result: TrainingResult) -> Verdict:
    auc = result.bundle.card["metrics"]["blend"]["auc"]
    own = f"held-out AUC {auc['value']:.3f}, 95% interval {auc['low']:.3f} to {auc['high']:.3f}"
    if not registry.beats_chance(auc["value"], auc["low"]):
        return Verdict(
            False, f"It cannot be told from chance ({own}). It needs more churners or better columns."
        )
    if champion is None:
        return Verdict(True, f"It is the first model that beats chance ({own}).")

    rival = f"version {champion.model_version}"
    try:
        rows = (_shared_customers if history.dates is None else _later_dates)(
            project, champion, history, result
        )
    except (BundleError, UsageError) as error:
        return Verdict(True, f"It beats chance ({own}), and {rival} cannot serve. {error}")
    except DataError as error:
        remedy = "Put them back in sql/training.sql, or decide yourself with `churn models promote`."
        return Verdict(False, f"It cannot be compared with {rival}. {error} {remedy}")
    churned = rows["churned"].to_numpy()
    if min(churned.sum(), (~churned).sum()) < LEAST_OF_EACH_CLASS:
        return Verdict(
            True, f"It beats chance ({own}), and there are no rows on which to compare it with {rival}."
        )
    difference, low, high = paired_auc_difference(
        churned,
        rows["challenger"].to_numpy(),
        rows["champion"].to_numpy(),
        weights=rows["weight"].to_numpy(),
        groups=as_text(rows["customer_id"].combine_chunks()).to_numpy(zero_copy_only=False),
    )
    figures = f"AUC {difference:+.4f} on {len(churned):,} unseen rows, 95% interval {low:+.4f} to {high:+.4f}"
    return Verdict(high >= 0, f"It is {'not ' * (high >= 0)}worse than {rival} ({figures}).")


def _shared_customers(project: Project, champion: Any, history: History, result: TrainingResult) -> pa.Table:
    """Out-of-fold predictions of both, for customers whose label has not changed since.

    Where it has, only the challenger saw the data that led up to it, and would win by that alone.
    """
    now, then = memory.by_customer(history, result.contest), memory.recall(project, champion.model_version)
    then = then.take(pc.index_in(now["customer_id"], then["customer_id"]))
    rows = now.rename_columns({"held_out_probability": "challenger"})
    rows = rows.append_column("champion", column_at(then, 2))
    return rows.filter(pc.equal(now["churned"], then["churned"])).drop_null()


def _later_dates(project: Project, champion: Any, history: History, result: TrainingResult) -> pa.Table:
    assert history.dates is not None
    chosen = result.contest["row"].to_numpy()
    if champion.trained_through is None or not len(chosen):
        return NOTHING
    bundle = registry.load(project, champion)
    cleaned = bundle.encoder.clean(history.champions_view.take(chosen), project.settings.data.level_map)
    predicted = bundle.predict(bundle.encoder.encode(cleaned.table, history.dates[chosen]))
    rows = pa.table(
        {
            "customer_id": history.ids.take(chosen),
            "churned": history.labels[chosen],
            "challenger": result.contest["churn_probability"].to_numpy(),
            "champion": predicted["churn_probability"].to_numpy(),
            "weight": np.ones(len(chosen)) if history.weights is None else history.weights[chosen],
        }
    )
    return rows.filter(history.dates[chosen] > np.datetime64(champion.trained_through))
