"""One contract, which both classifiers keep."""

import doctest
import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.utils.estimator_checks import parametrize_with_checks

from churn_models import CoAttentionClassifier, DataError, FocalLightGBMClassifier, classifiers
from churn_models.metrics import point_metrics
from tests.churn_models.simulated import customers

FRAME, LABELS, _ = customers(2000)
FRAME = FRAME.drop(columns="region")
NEW, NEW_LABELS, NEW_RISKS = customers(2000, seed=1)
ESTIMATORS = [
    CoAttentionClassifier(filters=4, units=4, grid=3, reduction=2, head_units=16, epochs=3),
    FocalLightGBMClassifier(n_estimators=40, num_leaves=4),
]


@pytest.fixture(scope="module", params=ESTIMATORS, ids=["net", "trees"])
def fitted(request):
    return clone(request.param).fit(FRAME, np.where(LABELS, "Yes", "No"))


# The checks fit on a dozen rows or so: too few to calibrate on, or for SMOTE-ENN.
@parametrize_with_checks(
    [
        CoAttentionClassifier(
            filters=4,
            units=0,
            grid=2,
            attention=None,
            dropout=(0, 0, 0),
            epochs=10,
            resample=False,
            calibrate=False,
        ),
        FocalLightGBMClassifier(
            alpha=0.5, n_estimators=10, learning_rate=0.5, min_data_in_leaf=2, calibrate=False
        ),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "batches, bagging and leaf sizes count rows, not weights"
    },
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_ranks_and_is_calibrated_on_a_raw_frame(fitted):
    probabilities = fitted.predict_proba(NEW)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert point_metrics(NEW_LABELS, probabilities[:, 1])["auc"] > 0.72
    assert probabilities[:, 1].mean() == pytest.approx(NEW_RISKS.mean(), abs=0.06)
    np.testing.assert_array_equal(fitted.predict(NEW), np.where(probabilities[:, 1] > 0.5, "Yes", "No"))


def test_without_calibration_it_overstates_risk_as_its_paper_does(fitted):
    raw = clone(fitted).set_params(calibrate=False).fit(FRAME, LABELS)
    assert raw.predict_proba(NEW)[:, 1].mean() > NEW_RISKS.mean() + 0.1


def test_a_clone_is_unfitted_and_fits_to_the_same_model(fitted):
    copy, before = clone(fitted), FRAME.copy()
    assert is_classifier(copy)
    with pytest.raises(NotFittedError):
        copy.predict(NEW)
    np.testing.assert_array_equal(copy.fit(FRAME, LABELS).predict_proba(NEW), fitted.predict_proba(NEW))
    assert FRAME.equals(before)


def test_columns_are_found_by_name(fitted):
    np.testing.assert_array_equal(fitted.predict_proba(NEW.iloc[:, ::-1]), fitted.predict_proba(NEW))
    with pytest.raises(DataError, match="plan"):
        fitted.predict(NEW.drop(columns="plan"))


def test_it_survives_the_pickling_that_parallel_searches_do(fitted):
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).predict_proba(NEW), fitted.predict_proba(NEW)
    )


def test_weights_count(fitted):
    weighted = clone(fitted).fit(FRAME, LABELS, sample_weight=1 + 4 * LABELS)
    assert weighted.predict_proba(NEW)[:, 1].mean() > fitted.predict_proba(NEW)[:, 1].mean() + 0.15


def test_a_level_can_be_read_as_another(fitted):
    mapped = clone(fitted).set_params(level_map={"plan": {"annual": "yearly"}}).fit(FRAME, LABELS)
    np.testing.assert_array_equal(
        mapped.predict_proba(NEW.replace("yearly", "annual")), mapped.predict_proba(NEW)
    )


def test_it_works_in_a_grid_search_on_an_array(fitted):
    search = GridSearchCV(fitted, {"learning_rate": [1e-9, 0.02]}, cv=2, scoring="roc_auc", refit=False)
    first, second = search.fit(FRAME.to_numpy(), LABELS).cv_results_["mean_test_score"]
    assert second > 0.7
    assert first != second


def test_a_label_needs_two_values(fitted):
    with pytest.raises(DataError, match="has 3"):
        clone(fitted).fit(FRAME, np.arange(len(FRAME)) % 3)


def test_the_papers_grids_are_whole_and_settable():
    grid = ParameterGrid(CoAttentionClassifier.paper_grids())
    assert len({repr(CoAttentionClassifier(**point)) for point in grid}) == 3 * 3 * 3 + 4


def test_the_docstrings_examples_run():
    failed, attempted = doctest.testmod(classifiers)
    assert attempted and not failed
