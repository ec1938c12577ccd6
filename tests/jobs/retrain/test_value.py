"""From raw purchases to a published value at stake."""

import json
from contextlib import closing

import pandas as pd
import pytest

from churn_jobs.project import Project
from churn_jobs.store.records import Flag, Model, Score
from tests.support.commands import churn
from tests.support.projects_from_files import start_project
from tests.support.raw_tables import DAY, EVENTS, purchases, purchases_csv


@pytest.mark.slow
def test_the_published_value_follows_what_customers_go_on_to_spend(tmp_path, spark, new_url):
    rows = [(f"{who:04}", at, paid * 10 ** (who % 3)) for who, at, paid in purchases(200, -240, 200)]
    start_project(tmp_path, purchases_csv(rows), *EVENTS, url=new_url("duckdb"))
    env = {"CHURN_MODEL__TRIALS": "0", "CHURN_MODEL__EPOCHS": "1", "CHURN_DATA__VALUE_DAYS": "365"}
    churn(tmp_path, "retrain", "--as-of", DAY, env=env)
    churn(tmp_path, "score", "--date", DAY, env=env)
    with closing(Project.open(tmp_path)) as project:
        card = json.loads(project.store.find(Model)[0].card)["value"]
        values = pd.Series({row.customer_id: row.customer_value for row in project.store.find(Score)})
        listed = project.store.find(Flag, status="flagged", order_by="priority")

    # The table goes on for 200 days, but only the 240 before --as-of may be used.
    assert 120 < card["days"] < 180
    assert "too short for 365" in card["summary"]
    assert card["model"]["mae"] < 1.2 * card["past_spend"]["mae"]
    later = pd.DataFrame(rows, columns=["who", "at", "paid"]).query(f"0 <= at < {card['days']}")
    spend = later.groupby("who").paid.sum().reindex(values.index, fill_value=0)
    assert values.corr(spend, method="spearman") > 0.75
    assert 0.6 < values.sum() / spend.sum() < 1.2
    at_risk = [flag.churn_probability * values[flag.customer_id] for flag in listed]
    assert len(at_risk) > 5 and at_risk == pytest.approx(sorted(at_risk, reverse=True))
