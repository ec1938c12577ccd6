import numpy as np
import pytest

from churn_models import DataError
from churn_models.training import splits
from tests.churn_models.simulated import customers, monthly_dates, rows_of

FRAME, LABELS, _ = customers(2400)


def folds_by_position(ids, count=2400):
    rows = rows_of(FRAME[:count], LABELS[:count], ids=ids[:count])
    return rows.folds[np.argsort(rows.source)]


def test_a_customers_fold_depends_on_the_id_alone():
    ids = np.arange(2400) % 400
    folds = folds_by_position(ids)
    np.testing.assert_array_equal(folds, folds[:400][ids])
    np.testing.assert_array_equal(folds[:100], folds_by_position(ids.astype(str), 100))
    assert np.bincount(folds).min() > 2400 * 0.14


def test_folds_stay_as_earlier_releases_had_them():
    assert folds_by_position(np.arange(2400))[:12].tolist() == [0, 0, 0, 4, 0, 4, 0, 3, 1, 2, 4, 4]


def test_rows_that_look_alike_and_have_no_ids_still_spread_over_the_folds():
    assert np.bincount(rows_of(FRAME[["plan"]], LABELS).folds).min() > 2400 * 0.17


@pytest.mark.parametrize(
    ("months", "horizon", "last_trained", "first_reported"),
    [(10, 60, "2024-07", "2024-09"), (8, 200, "2024-01", "2024-08")],
)
def test_dated_rows_are_split_with_a_gap_of_one_horizon(months, horizon, last_trained, first_reported):
    rows = rows_of(FRAME, LABELS, dates=monthly_dates(months, 2400 // months))
    split, _ = splits.report_split(rows, horizon)
    assert rows.dates[split.train].max() == np.datetime64(last_trained)
    assert rows.dates[split.test].min() == np.datetime64(first_reported)


def test_a_history_shorter_than_the_horizon_is_refused():
    with pytest.raises(DataError, match=r"2024-01-01 to 2024-03-01.*90 days.*Add history"):
        splits.report_split(rows_of(FRAME, LABELS, dates=monthly_dates(3, 800)), 90)


def test_plenty_of_churners_need_only_one_fold(monkeypatch):
    rows = rows_of(FRAME, LABELS)
    assert len(splits.customer_folds(rows)) == 5
    monkeypatch.setattr(splits, "ENOUGH_TO_VALIDATE", 50)
    assert len(splits.customer_folds(rows)) == 1
