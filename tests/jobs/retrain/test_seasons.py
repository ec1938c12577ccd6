"""Seasons, from raw events to probabilities."""

import datetime as dt
from contextlib import closing

import pytest

from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_models.data.frames import stack
from tests.support.commands import churn
from tests.support.projects import bundle_of


@pytest.mark.slow
def test_a_real_shops_summer_and_autumn_are_predicted_from_the_year_before(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("CHURN_MODEL__TRIALS", "0")
    monkeypatch.setenv("CHURN_MODEL__EPOCHS", "2")
    churn(tmp_path, "load", real_data / "online_retail_ii.parquet", "--table", "t")
    columns = ["--id", "CustomerID", "--event-time", "InvoiceDate", "--amount", "Amount"]
    churn(tmp_path, "init", "--table", "t", *columns, "--horizon-days", 90)
    with closing(Project.open(tmp_path)) as project:
        retrain(project, as_of=dt.date(2011, 6, 1))
        for date in (dt.date(2011, 6, 1), dt.date(2011, 7, 15), dt.date(2011, 9, 1)):
            snapshot, outcomes = (
                stack(list(project.queries.stream(name, score_date=date)))
                for name in ("snapshot", "outcomes")
            )
            predicted = bundle_of(project).score(snapshot, date)["churn_probability"].mean()
            assert predicted == pytest.approx(outcomes["churned"].to_numpy().mean(), abs=0.05)
