from dataclasses import replace

import numpy as np
import pytest

from churn_models.data.numeric_view import ColumnPair, NumericView
from churn_models.members import ForestMember, TreeMember
from churn_models.metrics import auc
from churn_models.training.portfolio import DEEP, PORTFOLIO
from churn_models.trees.boosting import fit_ensemble
from churn_models.trees.text import read_trees
from tests.churn_models.simulated import customers, rows_of

ROWS = rows_of(*customers(1500)[:2])
PAIRS = (ColumnPair(2, "/", 0), ColumnPair(2, "-", 3))
WEIGHTS = {
    replace(settings, n_estimators=8): 0.1 * (1 + place)
    for place, settings in enumerate(PORTFOLIO)
    if not settings.forest
}
(FOREST,) = (
    replace(settings, n_estimators=8, learning_rate=1 / 8) for settings in PORTFOLIO if settings.forest
)
PROBE = ROWS.matrix[:300].copy()
PROBE[::7, 0], PROBE[::11, 2], PROBE[::13, 3] = np.nan, 1e308, np.nan


def saved(model):
    view = NumericView.from_dict(model.view.to_dict())
    return TreeMember(file="trees.txt", content=model.text.encode(), view=view, folds=(-1,))


@pytest.fixture(scope="module")
def model():
    return fit_ensemble(ROWS, WEIGHTS, 0, PAIRS)


def test_an_ensemble_is_the_weighted_sum_of_its_members(model):
    each = [w * fit_ensemble(ROWS, {member: 1.0}, 0, PAIRS).margins(PROBE) for member, w in WEIGHTS.items()]
    np.testing.assert_allclose(model.margins(PROBE), np.sum(each, axis=0), atol=1e-5)


def test_trees_of_every_size_score_as_in_lightgbm_whatever_the_batch(model):
    member, numeric = saved(model), model.view.transform(PROBE)
    margins = member.margins(numeric)
    np.testing.assert_allclose(margins, model.margins(PROBE), atol=1e-5)
    for rows in (0, 1, 5):
        np.testing.assert_array_equal(member.margins(numeric[:rows]), margins[:rows])
        np.testing.assert_array_equal(
            member.contributions(numeric[:rows]), member.contributions(numeric)[:rows]
        )


def test_contributions_add_up_to_the_margin_and_lie_near_shap_values(model):
    numeric = model.view.transform(PROBE)
    contributions, shap = (
        saved(model).contributions(numeric),
        model.booster.predict(numeric, pred_contrib=True),
    )
    assert contributions.shape == PROBE.shape
    np.testing.assert_allclose(contributions.sum(axis=1) + shap[:, -1], model.margins(PROBE), atol=1e-5)
    assert np.corrcoef(contributions.ravel(), model.view.by_source_column(shap[:, :-1]).ravel())[0, 1] > 0.9


def test_a_forest_adds_its_log_odds_and_contributions_to_them(model):
    both = fit_ensemble(ROWS, {**WEIGHTS, FOREST: 0.7}, 0, PAIRS)
    content, numeric = both.forest_text.encode(), both.view.transform(PROBE)
    forest = ForestMember(file="forest.txt", content=content, view=both.view, folds=(-1,), weight=0.7)
    margins = forest.margins(numeric)
    np.testing.assert_allclose(both.margins(PROBE), model.margins(PROBE) + margins, atol=1e-4)
    assert np.ptp(margins - forest.contributions(numeric).sum(axis=1)) < 1e-3 < margins.std()


def test_a_forest_of_whole_trees_repeats_the_labels_it_learned():
    whole = replace(FOREST, feature_fraction_bynode=1.0, feature_fraction=1.0, min_data_in_leaf=1)
    frame, labels, _ = customers(1500)
    rows = rows_of(frame[["spend", "noise"]], labels)
    model = fit_ensemble(rows, {next(iter(WEIGHTS)): 0.0, whole: 1.0}, 0, fewest_in_a_leaf=1)
    assert auc(rows.labels, model.margins(rows.matrix)) > 0.95


def test_no_saved_leaf_holds_fewer_than_five_rows_though_lightgbm_grows_some():
    deep = {replace(DEEP, n_estimators=40, learning_rate=0.2): 1.0}
    grown, model = fit_ensemble(ROWS, deep, 0, fewest_in_a_leaf=1), fit_ensemble(ROWS, deep, 0)
    smallest = [min(min(tree.rows) for tree in read_trees(own.text)) for own in (grown, model)]
    assert smallest[0] < smallest[1] == 5
    numeric, margins = model.view.transform(PROBE), model.margins(PROBE)
    assert np.corrcoef(margins, grown.margins(PROBE))[0, 1] > 0.99
    np.testing.assert_allclose(saved(model).margins(numeric), margins, atol=1e-9)
    mean = model.booster.predict(numeric, pred_contrib=True)[:, -1]
    np.testing.assert_allclose(saved(model).contributions(numeric).sum(axis=1) + mean, margins, atol=1e-4)
