import numpy as np

from churn_models.training import tree_tuning
from tests.churn_models.simulated import customers, rows_of


def test_folds_on_threads_give_the_same_trees_and_print_nothing(monkeypatch, capfd):
    rows = rows_of(*customers(1000)[:2])
    in_turn = tree_tuning.tune_trees(rows, 2, 0, lambda *_: None)
    monkeypatch.setattr(tree_tuning, "FEWEST_CELLS_FOR_THREADS", 0)
    at_once = tree_tuning.tune_trees(rows, 2, 0, lambda *_: None)
    assert at_once.settings == in_turn.settings
    np.testing.assert_array_equal(at_once.margins, in_turn.margins)
    assert capfd.readouterr() == ("", "")
