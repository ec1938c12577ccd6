"""Our own campaigns as a trial: each member's arm and outcome, with the features that they had on entering."""

import datetime as dt
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_models.arrays import Integers
from churn_models.bundle import Bundle
from churn_models.data.frames import column_at, stack
from churn_models.data.rows import hash_ids
from churn_models.data.values import as_dates
from churn_models.errors import DataError

from ..project import Project
from ..snapshot.ids import is_forgotten, read_ids
from ..snapshot.labels import is_mature
from ..snapshot.loaded_model import Days, id_index
from ..sources.columns import require_columns
from ..sources.queries import Queries
from .history import USUAL_CELLS, USUAL_ROWS
from .trial import Trial

MOST_QUERIES = 30
MOST_STALE_DAYS = 6  # older features may miss what put the customer on the list


def finished_members(project: Project, as_of: dt.date) -> pa.Table:
    """Those whose outcome was known by `as_of`, each at their first entry.

    A second entry is not random: the arm is the same, and the first contact had a part in who is still there.
    """
    store, settings = project.store, project.settings
    members = store.contacts.members("customer_id entered_on arm control_share churned").sort_by("entered_on")
    members = members.filter(
        _entry_days(members) >= np.datetime64(settings.retention.campaign_start or dt.date.min)
    )
    members = members.filter(~id_index(column_at(members, 0)).duplicated()).drop_null()
    forgotten = np.asarray(is_forgotten(column_at(members, 0), store.customers.forgotten()))
    return members.filter(
        is_mature(_entry_days(members), settings.data.horizon_days or 0, as_of) & ~forgotten
    )


def campaign_trial(project: Project, members: pa.Table, bundle: Bundle, as_of: dt.date) -> Trial:
    names = bundle.encoder.names_
    limit = project.settings.model.max_training_rows or min(USUAL_ROWS, USUAL_CELLS // len(names))
    members = members.take(np.argsort(hash_ids(column_at(members, 0)), kind="stable")[:limit])
    queries = project.queries.for_model(bundle.attachments, names)
    if queries.looks_back:
        found = list(_from_snapshots(project, queries, members, names))
    elif project.settings.data.date:
        found = list(_from_training(project, queries, members, names, as_of))
    else:
        raise DataError(
            "The campaign cannot show each customer's uplift, as their features on the day of entry are not "
            "known: sql/snapshot.sql does not use :score_date, and the training rows have no date."
        )
    rows = stack(found)
    # Each member's newest row. The positions are counted from the end, as a feature may have any name.
    rows = rows.take(np.argsort(-column_at(rows, -1).to_numpy(), kind="stable"))
    rows = rows.filter(~pd.Index(column_at(rows, -2).to_numpy()).duplicated())
    members = members.take(column_at(rows, -2))
    return Trial(
        features=rows.select(range(len(names))),
        ids=column_at(members, 0),
        days=_entry_days(members),
        treated=members["arm"].to_numpy() == "flagged",
        propensity=1 - members["control_share"].to_numpy(),
        churned=members["churned"].to_numpy(),
    )


def snapshot_days(entries: Days) -> Days:
    """For each entry, the date whose snapshot gives its features: that day, or one shortly before.

    There are at most `MOST_QUERIES` dates, those with the most entries. The other entries get NaT.
    """
    days, positions = np.unique(entries, return_inverse=True)
    for stale_days in range(MOST_STALE_DAYS + 1):
        starts = days.copy()
        for place in range(1, len(days)):
            if days[place] - starts[place - 1] <= np.timedelta64(stale_days, "D"):
                starts[place] = starts[place - 1]
        chosen, counts = np.unique(starts[positions], return_counts=True)
        if len(chosen) <= MOST_QUERIES:
            break
    largest = chosen[np.argsort(counts, kind="stable")[-MOST_QUERIES:]]
    return np.where(np.isin(starts, largest), starts, np.datetime64("NaT", "D"))[positions]


def _from_snapshots(
    project: Project, queries: Queries, members: pa.Table, names: list[str]
) -> Iterator[pa.Table]:
    days, index = snapshot_days(_entry_days(members)), id_index(column_at(members, 0))
    for day in np.unique(days[~np.isnat(days)]):
        with closing(queries.stream("snapshot", score_date=day.item())) as batches:
            for batch in batches:
                rows, member = _with_member(project, batch, "The snapshot query", names, index)
                rows = rows.append_column("day", pa.repeat(0, len(rows)))
                yield rows.filter((member >= 0) & (days[member] == day))


def _from_training(
    project: Project, queries: Queries, members: pa.Table, names: list[str], as_of: dt.date
) -> Iterator[pa.Table]:
    """The rows dated within one horizon before the entry."""
    entries, index, data = _entry_days(members), id_index(column_at(members, 0)), project.settings.data
    date = data.date or ""
    with closing(queries.stream("training", as_of=as_of)) as batches:
        for batch in batches:
            rows, member = _with_member(project, batch, "The training query", names, index)
            position = require_columns(batch, "The training query", {date: "data.date"})[date]
            days = as_dates(column_at(batch, position)).to_numpy(zero_copy_only=False)
            age = (entries[member] - days) / np.timedelta64(1, "D")
            rows = rows.append_column("day", pa.array(-age))
            yield rows.filter((member >= 0) & (age >= 0) & (age <= (data.horizon_days or 0)))


def _with_member(
    project: Project, batch: pa.Table, query_name: str, names: list[str], index: pd.Index
) -> tuple[pa.Table, Integers]:
    """The features, and then each row's place among the members, or -1."""
    key = project.settings.data.id
    positions = require_columns(batch, query_name, {key: "data.id"} | dict.fromkeys(names, "data.exclude"))
    member = index.get_indexer(id_index(read_ids(batch, positions[key], project.store.id_type)))
    features = batch.select([positions[name] for name in names])
    return features.append_column("member", pa.array(member)), member


def _entry_days(members: pa.Table) -> Days:
    return np.asarray(members["entered_on"].to_numpy(), "datetime64[D]")
