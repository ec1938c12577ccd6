"""Which rows are reported on, which are tuned on, and which are trained on."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Mask
from ..data.rows import FOLDS, Rows
from ..errors import DataError

NEWEST_SHARE = 0.2
FEWEST_TO_LEARN, FEWEST_TO_REPORT = 12, 2  # rows of each class
ENOUGH_TO_VALIDATE = 3_000  # rows of the rarer class; once that many are validated, more folds only add time


@dataclass(frozen=True)
class Split:
    train: Mask
    test: Mask


def report_split(rows: Rows, horizon_days: int) -> tuple[Split, str]:
    """The rows that no choice may see, those that choices are made on, and a sentence on the method."""
    if rows.dates is None:
        reported = rows.folds == 0
        split = Split(~reported, reported)
        if not _is_usable(rows, split):
            raise DataError(
                f"There are {rows.counts()}, and the fifth of the customers that is held out has "
                f"{rows.labels[reported].sum():,} of the churners. That is too few to train and validate: "
                "add history, or lengthen the window in which churn is counted."
            )
        return split, (
            f"Measured on {reported.sum():,} rows of a fifth of the customers, chosen by a hash of the id "
            "and kept out of training, tuning, calibration and the threshold."
        )

    gap = np.timedelta64(max(horizon_days, 1), "D")
    days, preferred = np.unique(rows.dates), rows.dates[newest_period(rows)].min()
    # A short history may only leave room for a later start; a last date without churners needs an earlier.
    for start in (*days[days >= preferred], *days[days < preferred][::-1]):
        split = Split(rows.dates + gap <= start, rows.dates >= start)
        if _is_usable(rows, split):
            return split, (
                f"Measured out of time on {split.test.sum():,} rows dated {start} to {days[-1]}, by models "
                f"trained, tuned and calibrated on rows up to {rows.dates[split.train].max()}, "
                f"at least {gap.astype(int)} days earlier."
            )
    raise DataError(
        f"The labelled rows run from {days[0]} to {days[-1]} ({len(days):,} dates, {rows.counts()}). "
        f"Validating out of time needs {FEWEST_TO_LEARN} of each class dated at least {gap.astype(int)} "
        f"days before another {FEWEST_TO_REPORT} of each. Add history, or shorten the horizon."
    )


def newest_period(rows: Rows) -> Mask:
    """The newest dates that hold about a fifth of the rows; every row when there are no dates."""
    if rows.dates is None:
        return np.ones(len(rows), dtype=bool)
    days, counts = np.unique(rows.dates, return_counts=True)
    shares = np.cumsum(counts[::-1])[::-1] / len(rows)
    return np.asarray(rows.dates >= days[np.argmin(np.abs(shares - NEWEST_SHARE))])


def customer_folds(rows: Rows) -> list[Split]:
    """Cross-validation by customer, with only as many of the folds as a steady estimate needs."""
    fold = rows.folds
    splits, validated = [], 0
    for number in np.unique(fold):
        split = Split(fold != number, fold == number)
        if validated < ENOUGH_TO_VALIDATE and rows.rarer_class(split.train):
            splits.append(split)
            validated += rows.rarer_class(split.test & newest_period(rows))
    if not splits or not rows.rarer_class(tested(splits)):
        raise DataError(f"The rows ({rows.counts()}) come from too few customers to validate. Add customers.")
    return splits


def calibration_split(rows: Rows) -> Split:
    """An eighth of the customers, for a model that is fitted only once; more if churners are scarce."""
    eighth = (rows.customers // FOLDS) % 8
    for eighths in (1, 2, 4):
        split = Split(eighth >= eighths, eighth < eighths)
        if rows.rarer_class(split.test) >= FEWEST_TO_REPORT and rows.rarer_class(split.train):
            return split
    raise DataError(f"The rows ({rows.counts()}) are too few to hold some out for calibration. Add history.")


def tested(splits: list[Split]) -> Mask:
    return np.asarray(np.any([split.test for split in splits], axis=0))


def sample(rows: Rows, most: int) -> Rows:
    """About `most` rows, of whole customers; more if that would leave too few of the rarer class."""
    most = max(most, int(len(rows) * min(1.0, 0.02 * most / max(rows.rarer_class(), 1))))
    # Rows are sorted by their customer's hash, so the first ones are a random sample.
    return rows if len(rows) <= most else rows.take(np.arange(most))


def _is_usable(rows: Rows, split: Split) -> bool:
    return (
        rows.rarer_class(split.train) >= FEWEST_TO_LEARN and rows.rarer_class(split.test) >= FEWEST_TO_REPORT
    )
