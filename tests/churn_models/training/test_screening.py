import numpy as np
import pandas as pd
import pytest

from churn_models.training.screening import screen

ROWS = 4000
random = np.random.default_rng(0)
CHURNED = random.random(ROWS) < 0.15
SOME = random.random(ROWS) < 0.5
LEVELS = random.integers(0, 1200, ROWS)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (np.where(CHURNED, "2026-03-01", None), "filled in only for customers who churned"),
        (np.where(CHURNED & SOME, "Too dear", None), "filled in only for customers who churned"),
        (np.where(CHURNED, np.nan, random.random(ROWS)), "empty only for customers who churned"),
        (CHURNED + random.normal(0, 0.15, ROWS), "gives the label away"),
        (np.where(CHURNED & (random.random(ROWS) < 0.7), "closed", "open"), "only for customers who churned"),
        (random.permutation(ROWS), "row number"),
        (np.ones(ROWS), "constant"),
        ([None] * ROWS, "constant"),
        ([f"user{number}@shop.example" for number in range(ROWS)], "near-unique"),
        ([f"name{level}" for level in LEVELS], "near-unique"),
    ],
)
def test_a_column_is_left_out_unless_kept(values, reason):
    frame = pd.DataFrame({"x": values})
    assert reason in screen(frame, CHURNED)["x"]
    assert screen(frame, CHURNED, keep=["X"]) == {}


def test_strong_honest_predictors_stay():
    frame = pd.DataFrame(
        {
            "auc_of_0.94": CHURNED * 2.2 + random.normal(0, 1, ROWS),
            "locked_in": ~CHURNED & SOME,
            "unique_amounts": random.random(ROWS),
            "telling_store": [
                f"store{level // 2 * 2 + churned}"
                for level, churned in zip(LEVELS, CHURNED & SOME | (random.random(ROWS) < 0.2), strict=True)
            ],
            "often_empty": np.where(random.random(ROWS) < 0.1 + 0.5 * CHURNED, np.nan, 1.0),
        }
    )
    assert screen(frame, CHURNED) == {}


@pytest.mark.parametrize(
    ("file", "customer", "label", "positive", "left_out"),
    [
        ("bank", "CustomerId", "Exited", 1, ["RowNumber", "Surname"]),
        ("credit_card", "CLIENTNUM", "Attrition_Flag", "Attrited Customer", ["Naive_Bay", "Naive_Bay"]),
        ("telecom", "customerID", "Churn", "Yes", []),
    ],
)
def test_public_files(real_data, file, customer, label, positive, left_out):
    frame = pd.read_csv(real_data / f"{file}.csv")
    ids, labels = frame.pop(customer), frame.pop(label) == positive
    assert [name[:9] for name in screen(frame, labels, ids=ids)] == left_out


def test_a_reason_joined_from_todays_table_is_caught_in_dated_history():
    last_month = np.random.default_rng(1).geometric(0.04, 2000)
    monthly_plan = (last_month <= 12) | (np.arange(2000) % 2 == 0)
    rows = pd.DataFrame(
        {
            "id": customer,
            "churned": month == last,
            "reason": "Too dear" if last <= 14 else None,
            "monthly_plan": "yes" if monthly_plan[customer] else None,
        }
        for customer, last in enumerate(last_month)
        for month in range(1, min(last, 12) + 1)
    )
    assert list(screen(rows[["reason", "monthly_plan"]], rows.churned, ids=rows.id)) == ["reason"]
