"""Which generated features a model gets."""

from dataclasses import replace

import numpy as np
import pytest

from churn_jobs.project import Project
from churn_jobs.retrain.features import choose_features
from churn_jobs.retrain.history import read_history
from churn_jobs.retrain.value import value_columns
from churn_jobs.store.schema import create_tables
from tests.support.commands import churn
from tests.support.projects_from_files import load_text, start_project
from tests.support.raw_tables import DAY, EVENTS, csv, purchases, purchases_csv


@pytest.fixture(scope="module")
def offered(tmp_path_factory, new_url):
    folder, rows = tmp_path_factory.mktemp("offered"), purchases(400)
    last = {who: offset for who, offset, _ in rows}
    start_project(folder, purchases_csv(rows), *EVENTS, url=new_url("duckdb"))
    accounts = [(who, "closed" if offset < -45 else "open", who % 2, who % 3) for who, offset in last.items()]
    load_text(folder, csv("who,status,churn_flag,region", *accounts), table="accounts")
    loyal = [(who, 20 + who % 7) for who, offset in last.items() if offset > -20 and who % 2]
    load_text(folder, csv("who,age", *loyal), table="survey")
    churn(folder, "add", "accounts", "--id=who", "--column=status", "--column=churn_flag", "--column=region")
    churn(folder, "add", "survey", "--id=who", "--column=age")
    project = Project.open(folder)
    create_tables(project.warehouse, project.settings.name, "integer")
    yield project.settings, project.queries.features(), read_history(project, DAY, lambda *_: None)
    project.close()


def test_todays_values_that_show_the_outcome_are_left_out(offered):
    choice = choose_features(*offered)
    assert set(choice.leaks) == {"status", "churn_flag", "age"}
    assert "overwritten later" in choice.leaks["status"]
    assert "having a value" in choice.leaks["age"]
    assert not set(choice.leaks) & set(choice.history.features.column_names)


def test_features_that_do_not_help_are_dropped_unless_kept(offered):
    settings, features, history = offered
    choice = choose_features(*offered)
    assert "refunded_90d" in choice.unhelpful
    assert "recency_days" in choice.history.features.column_names
    chosen = set(choice.history.features.column_names)
    assert "spend_decayed_270d" in chosen
    assert len(chosen - set(value_columns(settings, features))) <= 40 < len(features)

    data = settings.data.model_copy(update={"keep": ("AGE", "refunded_90d")})
    kept = choose_features(settings.model_copy(update={"data": data}), features, history)
    assert {"age", "refunded_90d"} <= set(kept.history.features.column_names)


def test_the_labels_that_the_card_reports_on_do_not_choose_the_features(offered):
    settings, features, history = offered
    history = replace(
        history, features=history.features.drop_columns(["status", "churn_flag", "region", "age"])
    )
    is_newest = history.dates >= np.unique(history.dates)[-3]
    flipped = replace(history, labels=history.labels ^ is_newest)
    chosen = [choose_features(settings, features, one).unhelpful for one in (history, flipped)]
    assert chosen[0] == chosen[1] != []
