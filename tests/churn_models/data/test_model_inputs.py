import numpy as np
import pandas as pd
import pytest

from churn_models.data.net_inputs import SEGMENTS, EmbeddedInputs, OneHotInputs
from churn_models.data.numeric_view import NumericView
from churn_models.metrics import point_metrics
from tests.churn_models.simulated import customers, rows_of


def test_a_many_valued_category_does_not_carry_its_own_rows_label():
    random = np.random.default_rng(0)
    ids = np.repeat(np.arange(2000), 3)
    frame = pd.DataFrame({"town": [f"town {number}" for number in random.integers(700, size=2000)[ids]]})
    rows = rows_of(frame, random.integers(2, size=2000)[ids], ids=ids)
    view, training = NumericView.fit_transform(rows)
    assert point_metrics(rows.labels, view.transform(rows.matrix)[:, 0] + 0.5)["auc"] > 0.7
    assert point_metrics(rows.labels, training[:, 0] + 0.5)["auc"] == pytest.approx(0.5, abs=0.05)


def test_what_training_never_saw_reads_as_typical():
    rows = rows_of(*customers(1000)[:2])
    view, _ = NumericView.fit_transform(rows)
    complaints, plan, spend, *_ = view.transform(np.array([[np.nan, 2, np.nan, 0, 0]]))[0]
    assert (complaints, plan) == pytest.approx((1, 0), abs=1e-6)
    assert np.isnan(spend)  # training did see this one missing, so the models know what it means


def test_one_hot_inputs_follow_the_paper():
    matrix = np.array([[1, 0, 0], [3, 0, 1], [np.nan, 1, 2]])
    flat = OneHotInputs.fit(matrix, [0, 4, 5]).flat(matrix)
    np.testing.assert_array_equal(flat, [[-1, 0, 0, 1, 0, 0], [1, 0, 0, 0, 1, 0], [0, 1, 1, 0, 0, 1]])


def test_embedded_inputs_are_bounded_and_mark_what_is_missing():
    inputs = EmbeddedInputs.fit(np.array([[0.0], [10.0], [1000.0]]).repeat(20, axis=0), [0], [0])
    encoded = inputs.transform(np.array([[-1e300], [5], [np.nan], [1e300]]))[:, 0]
    np.testing.assert_array_equal(encoded, [[0, 0], [SEGMENTS / 4, 0], [SEGMENTS / 2, 1], [SEGMENTS, 0]])
