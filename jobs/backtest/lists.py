"""Each replayed night's three lists: the model's, the one-column rule's, and a random one."""

import datetime as dt
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from churn_models.arrays import Floats, Mask
from churn_models.data.frames import column_at
from churn_models.data.rows import hash_ids
from churn_models.metrics import auc
from churn_models.training.rule import Rule

from ..settings import RetentionSettings
from ..snapshot.extract import Snapshot
from ..snapshot.loaded_model import id_index
from ..snapshot.scratch import Relation
from ..snapshot.stager import feature_name
from ..spark.offer import Offer
from .results import LISTS

_SCORED = """
SELECT scores.customer_id, staged.{column} AS rule_column, staged.as_of, scores.churn_probability,
    scores.customer_value, scores.contactable,
    source_row IN (SELECT source_row FROM decisions WHERE status = 'flagged') AS flagged
FROM scores JOIN staged USING (source_row)
ORDER BY scores.customer_id
"""


@dataclass
class Lists:
    """The baselines get as many contacts as the model made, under its exclusions and a cooldown of their own."""

    retention: RetentionSettings
    folder: Path  # where each night waits for its outcomes
    offers: dict[dt.date, Offer] = field(default_factory=dict)
    _recent: dict[tuple[str, dt.date], pa.Array] = field(default_factory=dict)

    def add(
        self, rule: Rule, snapshot: Snapshot, scores: Relation, decisions: Relation, offer: Offer
    ) -> None:
        date, encoder = snapshot.date, snapshot.stager.encoder
        position = encoder.names_.index(rule.column)
        sql = _SCORED.format(column=feature_name(position))
        rows = snapshot.scratch.query(sql, scores=scores, staged=snapshot.staged, decisions=decisions).arrow()
        ids, flagged = column_at(rows, 0), rows["flagged"].to_numpy()
        by_rule = rule.scores(encoder.columns_[position].encode(column_at(rows, 1), rows["as_of"].to_numpy()))

        since = min(date - dt.timedelta(self.retention.cooldown_days), self.retention.period_start(date))
        self._recent = {key: listed for key, listed in self._recent.items() if key[1] >= since}
        chosen = {"model": flagged}
        for name, merit in (("rule", by_rule), ("random", np.zeros(len(ids)))):
            chosen[name] = self._best(name, date, ids, merit, rows["contactable"].to_numpy(), flagged.sum())
        kept = {name: rows[name] for name in ("customer_id", "churn_probability", "customer_value")}
        feather.write_feather(pa.table({**kept, "by_rule": by_rule, **chosen}), self._path(date))
        self.offers[date] = offer

    def with_outcomes(
        self, date: dt.date, outcomes: pa.Table | None
    ) -> tuple[pd.DataFrame, dict[str, float]]:
        """A date's contacts, and the AUCs among all who were scored. `churned` is missing where it is not known."""
        rows, offer = feather.read_table(self._path(date)), self.offers[date]
        ids, churned = column_at(rows, 0), pa.chunked_array([pa.nulls(len(rows), pa.bool_())])
        if outcomes:
            churned = outcomes["churned"].take(pc.index_in(ids, outcomes["customer_id"].cast(ids.type)))
        rows = rows.append_column("churned", churned)
        known, aucs = rows.filter(churned.is_valid()), {}
        if len(known["churned"].unique()) == 2:
            for name, column in (("model", "churn_probability"), ("rule", "by_rule")):
                aucs[name] = auc(known["churned"].to_numpy(), known[column].to_numpy())

        def contacts(name: str) -> pd.DataFrame:
            listed = rows.filter(rows[name])
            columns = {
                "date": np.full(len(listed), date, "datetime64[D]"),
                "list": name,
                "customer_id": id_index(column_at(listed, 0)),
                "churned": pd.array(listed["churned"].to_pylist(), "boolean"),
                "customer_value": listed["customer_value"].to_numpy(),
                "offer_cost": np.nan if offer.cost is None else offer.cost,
                "acceptance_rate": offer.acceptance_rate,
            }
            return pd.DataFrame(columns)

        return pd.concat(map(contacts, LISTS), ignore_index=True), aucs

    def _best(self, name: str, date: dt.date, ids: pa.Array, merit: Floats, allowed: Mask, size: int) -> Mask:
        """Ties are broken at random, anew on each date and the same in every run."""
        if earlier := [listed for (own, _), listed in self._recent.items() if own == name]:
            allowed = allowed & ~np.asarray(pc.is_in(ids, pa.concat_arrays(earlier)))
        order = np.lexsort((pd.util.hash_array(hash_ids(ids) + np.uint64(date.toordinal())), -merit))
        chosen = np.zeros(len(ids), bool)
        chosen[order[allowed[order]][:size]] = True
        self._recent[name, date] = ids.filter(chosen)
        return chosen

    def _path(self, date: dt.date) -> Path:
        return self.folder / f"{date}.arrow"
