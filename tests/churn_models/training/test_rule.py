"""The best one-column rule."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from churn_models.data.encoder import Encoder
from churn_models.data.rows import Rows
from churn_models.training.card import measure_rule
from churn_models.training.rule import Rule

ROWS, TODAY = 4_000, dt.date(2026, 3, 1)
RANDOM = np.random.default_rng(0)
SIGNAL = RANDOM.normal(size=ROWS)
CHURNED = (SIGNAL + RANDOM.normal(size=ROWS) > 1).astype(int)
# On its own rows, a town's churn rate would beat every real signal.
OTHERS = {"weak": SIGNAL + 3 * RANDOM.normal(size=ROWS), "town": [f"town {n % 390}" for n in range(ROWS)]}
EARLY = np.arange(ROWS) < ROWS // 2


def measured(frame, labels=CHURNED):
    encoder = Encoder().fit(frame)
    matrix = encoder.transform(frame, TODAY)
    parts = (Rows.build(matrix[rows], encoder.level_counts_, labels[rows]) for rows in (EARLY, ~EARLY))
    return json.loads(json.dumps(measure_rule(*parts, encoder), allow_nan=False)), matrix


@pytest.mark.parametrize(
    ("values", "order"),
    [
        (SIGNAL, "highest first"),
        (-SIGNAL, "lowest first"),
        (np.where(SIGNAL > 1, np.nan, -SIGNAL), "missing first, then lowest first"),
        (np.where(SIGNAL < -1, np.nan, -SIGNAL), "lowest first"),
        ([TODAY - dt.timedelta(int(100 + 10 * value)) for value in SIGNAL], "earliest first"),
        (
            np.array(["yearly", "quarterly", "monthly"])[np.digitize(SIGNAL, [0, 1])],
            "monthly first, and the rest by their churn rates",
        ),
    ],
)
def test_the_card_names_the_rule_and_can_apply_it_again(values, order):
    rule, matrix = measured(pd.DataFrame({**OTHERS, "best": values}))
    assert (rule["column"], rule["order"]) == ("best", order)
    scores, figure = Rule.of({"rule": rule}).scores(matrix[~EARLY, -1]), rule["metrics"]["auc"]
    assert figure["value"] == pytest.approx(
        roc_auc_score(CHURNED[~EARLY], np.nan_to_num(scores).clip(-1e9, 1e9))
    )
    assert 0.75 < figure["low"] < figure["value"] < figure["high"]


def test_the_reported_rows_have_no_say_in_the_choice():
    rule, _ = measured(pd.DataFrame({**OTHERS, "later": np.where(EARLY, 0, CHURNED)}))
    assert rule["column"] == "weak"
