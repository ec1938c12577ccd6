"""The leak guard: finds the columns that a model must not learn from."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from ..arrays import Floats, Mask
from ..data.columns import Column, days_before
from ..data.frames import Frame, as_array, as_text, column_at, column_names, locate, normalise
from ..data.values import LONG_CODE

SAMPLE_ROWS = 100_000
# A column that is no leak can rank well, as "contract ends this month" does. It cannot also be nearly always right.
LEAK_AUC, LEAK_PRECISION = 0.97, 0.8
# A group "holds only churners" when they are this many times likelier to be in it than those who stayed.
PURE_RATIO, FUTURE_RATIO, PURE_MIN_ROWS = 200, 6, 20
LEAKING_SHARE_BY_VALUE, LEAKING_SHARE_BY_EMPTINESS = 0.4, 0.1
# Levels per customer. Between the two, a column stays only if it predicts for customers it has not seen.
MANY_LEVELS, NEAR_UNIQUE, FEW_LEVELS = 0.2, 0.8, 50
OVERWRITTEN_AUC = 0.85  # for a customer's last outcome, from a value that never changes
LEAST_CODE = 1e8  # nine digits, as in `LONG_CODE`
IS_CODE = "it holds phone numbers or other long codes"


def screen(
    frame: Frame, labels: Any, *, keep: Iterable[str] = (), ids: Any = None, dates: Any = None
) -> dict[str, str]:
    """The columns to leave out, each with the reason. Those named in `keep` always stay."""
    churned = np.asarray(labels).astype(bool)
    keys = np.arange(len(churned)) if ids is None else as_text(as_array(ids)).to_numpy(zero_copy_only=False)
    customers = pd.util.hash_array(keys)
    sample = np.argsort(customers, kind="stable")[:SAMPLE_ROWS]
    names, kept = column_names(frame), {normalise(name) for name in keep}
    left_out = {}
    for name, position in locate(names, [name for name in names if normalise(name) not in kept]).items():
        values, kind = _values(name, column_at(frame, position), dates)
        if len(pd.unique(values)) < 2:
            left_out[name] = "it is constant"
        elif kind == "code":
            left_out[name] = IS_CODE
        elif reason := _reason_to_leave_out(values[sample], kind, churned[sample], customers[sample]):
            left_out[name] = reason
    return left_out


def _values(name: str, array: pa.Array, dates: Any) -> tuple[Floats, str]:
    """The column as floats. Every level gets its own code here, however rare."""
    column = Column.learn(name, array, {})
    cleaned, _ = column.read(array, {})
    if column.kind == "date":
        return days_before(cleaned, dates), column.kind
    numbers = cleaned.indices if column.kind == "category" else cleaned
    is_code = column.kind == "category" and _are_mostly_codes(cleaned.dictionary)
    return numbers.cast(pa.float64()).to_numpy(zero_copy_only=False), "code" if is_code else column.kind


def _are_mostly_codes(levels: pa.Array) -> bool:
    return bool(2 * len(levels.filter(pc.match_substring_regex(levels, LONG_CODE))) > len(levels))


def _reason_to_leave_out(
    values: Floats, kind: str, churned: Mask, customers: NDArray[np.uint64]
) -> str | None:
    empty = np.isnan(values)
    different, with_value = len(np.unique(values[~empty])), len(np.unique(customers[~empty]))
    if kind == "number" and _is_counter(values[~empty], different, with_value):
        return "it is a row number or an identifier"
    if churned.all() or not churned.any():
        return None

    for group, state in ((empty, "empty"), (~empty, "filled in")):
        if _only_churners(group, churned, LEAKING_SHARE_BY_EMPTINESS):
            return f"it gives the label away: it is {state} only for customers who churned"
    if _marks_future_churners(~empty, churned, customers):
        return "it gives the label away: it is filled in on every row of the customers who go on to churn"
    risk = _risk_from_column(values, kind, churned, half=customers % 2 == 0)
    auc = roc_auc_score(churned, risk)
    if auc >= LEAK_AUC and average_precision_score(churned, risk) >= LEAK_PRECISION:
        return f"it gives the label away: alone, it has an AUC of {auc:.3f}"
    if _only_churners(risk > 0.95, churned, LEAKING_SHARE_BY_VALUE):
        return "it gives the label away: some of its values occur only for customers who churned"

    if different <= max(FEW_LEVELS, MANY_LEVELS * with_value):
        return None
    chance_error = np.sqrt((1 / churned.sum() + 1 / (~churned).sum()) / 12)
    predicts = auc >= 0.5 + 3 * chance_error
    if kind == "category" and (different > NEAR_UNIQUE * with_value or not predicts):
        return "it is near-unique text, such as a name or an address"
    if kind == "number" and _are_codes(values[~empty], predicts):
        return IS_CODE
    return None


def _are_codes(values: Floats, predicts: bool) -> bool:
    """Phone or account numbers that were stored as integers. Amounts include small ones, or end in zeros."""
    long = values[values >= LEAST_CODE]
    if len(long) < 0.95 * np.count_nonzero(values) or (long % 1 != 0).any():
        return False
    is_rounded = np.mean(long % 100 == 0) > 0.5 and long.max() < 2**53
    is_unix_time = any(unit <= long.min() and long.max() < 2 * unit for unit in (1e9, 1e12, 1e15, 1e18))
    return not (is_rounded or (is_unix_time and predicts))


def _is_counter(values: Floats, different: int, with_value: int) -> bool:
    """Whole numbers that never repeat, although they lie so close that measurements would have to."""
    if different < FEW_LEVELS or different not in (with_value, len(values)) or (values % 1 != 0).any():
        return False
    expected_repeats = different**2 / (2 * (np.ptp(values) + 1))
    return bool(expected_repeats > 20)


def _only_churners(group: Mask, churned: Mask, least_share: float) -> bool:
    caught = group[churned]
    # Half a row is added, so that a handful of stayers cannot make a group look pure by luck.
    stayers = (group[~churned].sum() + 0.5) / (~churned).sum()
    return bool(caught.sum() >= PURE_MIN_ROWS and caught.mean() >= max(least_share, PURE_RATIO * stayers))


def _marks_future_churners(filled: Mask, churned: Mask, customers: NDArray[np.uint64]) -> bool:
    """A column joined from today's customer table: filled in for a churner's earlier rows too, whose label is 0.

    Some who never churn in these rows have it as well, having left since, so the ratio asked for is lower.
    """
    _, customer, rows = np.unique(customers, return_inverse=True, return_counts=True)
    share_filled, ever_churned = np.bincount(customer, filled) / rows, np.bincount(customer, churned) > 0
    if rows.mean() < 2 or ever_churned.all() or np.mean(share_filled % 1 != 0) > 0.005:
        return False
    caught = share_filled[ever_churned].mean()
    return bool(
        caught >= max(0.5, FUTURE_RATIO * share_filled[~ever_churned].mean())
        and ever_churned.sum() >= PURE_MIN_ROWS
    )


def _risk_from_column(values: Floats, kind: str, churned: Mask, half: Mask) -> Floats:
    """Each row's churn rate as learned, from this column alone, on the other half of the customers."""
    risk = np.full(len(values), churned.mean())
    for learn in (half, ~half):
        if len(np.unique(churned[learn])) < 2 or learn.all():
            continue
        if kind == "category":
            codes = np.nan_to_num(values + 1).astype(np.int64)
            rows = np.bincount(codes[learn], minlength=codes.max() + 1)
            churners = np.bincount(codes[learn], weights=churned[learn], minlength=len(rows))
            risk[~learn] = ((churners + 0.1 * churned.mean()) / (rows + 0.1))[codes[~learn]]
        else:
            ranks = pd.Series(values).rank().to_numpy()[:, None]  # the tree works in float32
            tree = DecisionTreeClassifier(max_leaf_nodes=16, min_samples_leaf=5, random_state=0)
            risk[~learn] = tree.fit(ranks[learn], churned[learn]).predict_proba(ranks[~learn])[:, 1]
    return risk


def screen_overwritten(
    frame: Frame, labels: Any, *, ids: Any, dates: Any, by_emptiness: Iterable[str] = ()
) -> dict[str, str]:
    """For columns that hold today's value on every past date: those that tell how a customer's story ended.

    Those in `by_emptiness` come from a table that may have rows only for the customers who stayed.
    """
    customers = pd.util.hash_array(as_text(as_array(ids)).to_numpy(zero_copy_only=False))
    rows = pd.DataFrame({"customer": customers, "date": dates, "churned": np.asarray(labels, bool)})
    by_customer = rows.sort_values("date").groupby("customer")
    last = by_customer.tail(1).sort_values("customer")
    gone, churn_rate = last["churned"].to_numpy(), by_customer["churned"].mean().to_numpy()
    if min(gone.sum(), (~gone).sum()) < PURE_MIN_ROWS:
        return {}
    left_out = {}
    for position, name in enumerate(column_names(frame)):
        values, kind = _values(name, column_at(frame, position), dates)
        values = values[last.index]
        empty = np.isnan(values)
        if name in by_emptiness and _differ(churn_rate[empty], churn_rate[~empty]):
            left_out[name] = (
                f"its table has no time, and having a value there goes with the outcome: {gone[empty].mean():.0%} "
                f"of the customers without one had churned in the end, and {gone[~empty].mean():.0%} of the others"
            )
        elif len(pd.unique(values)) > 1:
            auc = roc_auc_score(
                gone, _risk_from_column(values, kind, gone, last["customer"].to_numpy() % 2 == 0)
            )
            if auc >= OVERWRITTEN_AUC:
                left_out[name] = (
                    f"it seems to be overwritten later: alone, it tells who left with an AUC of {auc:.3f}"
                )
    return left_out


def _differ(one: Floats, other: Floats) -> bool:
    """Whether two groups' means are more than three standard errors apart."""
    if min(len(one), len(other)) < PURE_MIN_ROWS:
        return False
    error = np.concatenate([one, other]).std() * np.sqrt(1 / len(one) + 1 / len(other))
    return bool(abs(one.mean() - other.mean()) > 3 * error)
