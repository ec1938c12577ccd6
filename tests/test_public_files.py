"""The public churn files, from a file to published scores."""

import pandas as pd
import pytest

from churn_jobs.project import Project
from tests.support.commands import churn
from tests.support.projects import read

pytestmark = pytest.mark.slow

QUICK = {"CHURN_MODEL__TRIALS": "0", "CHURN_MODEL__EPOCHS": "2"}


def test_telecom_in_four_commands(real_data, spark, core_url, tmp_path):
    churn(tmp_path, "load", real_data / "telecom.csv", "--table", "t", "--url", core_url)
    churn(
        tmp_path,
        "init",
        "--table",
        "t",
        "--id",
        "customerID",
        "--label",
        "Churn",
        "--positive",
        "Yes",
        "--url",
        core_url,
    )
    churn(tmp_path, "retrain", env=QUICK)
    churn(tmp_path, "score")
    joined = 'SELECT c.*, t."Churn" FROM churn_current c JOIN t ON t."customerID" = c.customer_id'
    current = read(Project.open(tmp_path), joined)
    assert len(current) == 7043
    assert current.churn_probability.mean() == pytest.approx((current.Churn == "Yes").mean(), abs=0.02)


@pytest.mark.parametrize(
    ("file", "customer", "label", "positive", "left_out"),
    [
        ("telecom", "customerID", "Churn", "Yes", []),
        ("bank", "CustomerId", "Exited", "1", ["RowNumber", "Surname"]),
        ("credit_card", "CLIENTNUM", "Attrition_Flag", "Attrited Customer", ["Naive_Bayes"] * 2),
        ("insurance", "number", "labels", "1", []),
        ("orange_telecom", "Phone", "Churn?", "True.", []),
        ("orange_semicolon_decimal_comma", "Phone", "Churn", "True.", []),
    ],
)
def test_a_random_30_percent_passes_the_checks_learned_on_the_rest(
    real_data, tmp_path, file, customer, label, positive, left_out
):
    header, *lines = (real_data / f"{file}.csv").read_text().splitlines()
    if customer == "number":
        header, lines = f"number,{header}", [f"{number},{line}" for number, line in enumerate(lines)]
    lines = pd.Series(lines).sample(frac=1, random_state=0).tolist()
    for name, part in (("known", lines[len(lines) * 3 // 10 :]), ("unseen", lines[: len(lines) * 3 // 10])):
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *part]))
        churn(tmp_path, "load", tmp_path / f"{name}.csv", "--table", name)
    churn(tmp_path, "init", "--table", "known", "--id", customer, "--label", label, "--positive", positive)

    output = churn(tmp_path, "retrain", env=QUICK)
    named = [
        line.removeprefix("  Left out ") for line in output.splitlines() if line.startswith("  Left out ")
    ]
    assert len(named) == len(left_out) and all(map(str.startswith, named, left_out))
    (tmp_path / "sql/snapshot.sql").write_text("SELECT * FROM unseen")
    assert "can be scored" in churn(tmp_path, "validate")
    if file == "orange_semicolon_decimal_comma":
        suite = churn(tmp_path, "checks", "list", "--all")
        assert "scale:Day_Mins" in suite and "scale:Intl_Charge" in suite
