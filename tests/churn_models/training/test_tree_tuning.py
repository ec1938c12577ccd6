from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from churn_models.arrays import sigmoid
from churn_models.metrics import auc
from churn_models.training import tree_tuning, tree_validation
from churn_models.training.ensemble import choose_weights
from churn_models.training.portfolio import DEEP, SHALLOW
from churn_models.trees.boosting import fit_ensemble
from tests.churn_models.simulated import customers, rows_of


def tuned(rows, trials=None):
    return tree_tuning.tune_trees(rows, trials, 0, lambda *_: None)


def test_folds_on_threads_give_the_same_trees_and_print_nothing(monkeypatch, capfd):
    rows = rows_of(*customers(1000)[:2])
    in_turn = tuned(rows, 2)
    monkeypatch.setattr(tree_validation, "FEWEST_CELLS_FOR_THREADS", 0)
    at_once = tuned(rows, 2)
    assert at_once.weights == in_turn.weights
    np.testing.assert_array_equal(at_once.margins, in_turn.margins)
    assert capfd.readouterr() == ("", "")


def test_smooth_risks_get_small_trees_and_no_pairs():
    trees = tuned(rows_of(*customers(2000)[:2]))
    assert max(trees.weights, key=trees.weights.get).num_leaves <= 24
    assert not any(member.forest for member in trees.weights)
    assert not trees.pairs


def test_companies_whose_contracts_leave_together_get_deep_trees():
    random = np.random.default_rng(0)
    columns, leaves = random.normal(size=(250, 6)), random.random(250) < 0.3
    company = random.integers(250, size=800)
    trees = tuned(rows_of(pd.DataFrame(columns[company]), leaves[company].astype(int)))
    assert max(member.num_leaves for member in trees.weights) > 24


def test_the_days_between_two_dates_are_found():
    random = np.random.default_rng(0)
    start, length = random.integers(3000, size=3000), random.integers(60, size=3000)
    first = np.datetime64("2015-01-01") + start
    frame = pd.DataFrame({"start": first, "end": first + length, "noise": random.normal(size=3000)})
    rows = rows_of(frame, (random.random(3000) < sigmoid(2 - length / 10)).astype(int))
    learned, new = rows.take(rows.folds > 0), rows.take(rows.folds == 0)
    trees = tuned(learned, 1)
    assert {trees.pairs[0].first, trees.pairs[0].second} == {0, 1}
    assert auc(new.labels, fit_ensemble(learned, trees.weights, 0, trees.pairs).margins(new.matrix)) > 0.8


@pytest.mark.parametrize(("strength", "kept"), [(0.05, False), (1.0, True)])
def test_a_costly_member_stays_only_if_it_adds_enough(strength, kept):
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 20_000))
    labels = (random.random(20_000) < sigmoid(first + strength * second)).astype(int)
    rows = rows_of(pd.DataFrame({"first": first, "second": second}), labels)
    cheap, (first, second) = replace(SHALLOW, n_estimators=50), rows.matrix.T
    weights = choose_weights({cheap: first, DEEP: 10 * (first + 2 * strength * second)}, rows)
    assert (DEEP in weights) == kept
    blend = weights.get(cheap, 0) * first + weights.get(DEEP, 0) * 10 * (first + 2 * strength * second)
    assert np.corrcoef(blend, first + strength * second)[0, 1] > 0.99


def test_many_rows_get_few_members_that_learn_from_every_row(monkeypatch):
    for name, rows in {"SEARCH_ROWS": 500, "MANY_ROWS": 1000, "MOST_MEMBER_ROWS": 1500}.items():
        monkeypatch.setattr(tree_tuning, name, rows)
    (member,) = tuned(rows_of(*customers(1000)[:2]), 3).weights
    assert member.bagging_fraction == 1
    assert member.learning_rate > SHALLOW.learning_rate
