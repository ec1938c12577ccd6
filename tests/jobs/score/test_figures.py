"""Published figures mean what their labels say."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_jobs.retrain.history import read_history
from tests.support.commands import churn
from tests.support.projects import put_table, read, write_project
from tests.support.subscribers import Scenario, Simulation
from tests.support.weekly import END, played_weeks, weeks_ago

pytestmark = pytest.mark.slow

DAY = "2026-01-01"


def weakly_predictable(churn_rate, rows=1200):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 20))).add_prefix("x").assign(id=range(rows))
    return frame.assign(churned=(random.random(rows) < churn_rate + 0.1 * np.sign(frame.x0)).astype(int))


def test_customers_who_were_trained_on_are_scored_without_their_own_label(spark, new_url, tmp_path):
    url, history = new_url("sqlite"), weakly_predictable(0.3)
    put_table(url, "history", history)
    project = write_project(tmp_path, url, snapshot="SELECT * FROM history")
    held_out = retrain(project).card["metrics"]["blend"]["auc"]
    assert "Drift" not in churn(tmp_path, "score")

    current = read(project, "SELECT * FROM churn_current ORDER BY customer_id")
    assert roc_auc_score(history.churned, current.churn_probability) < held_out["high"]
    stored = read(project, "SELECT * FROM churn_training_rows ORDER BY customer_id")
    np.testing.assert_allclose(current.churn_probability, stored.held_out_probability, atol=1e-5)


def test_a_backfill_of_trained_dates_is_scored_without_their_labels(weekly):
    day = read(weekly, "SELECT trained_through FROM churn_models").trained_through[0]
    churn(weekly.folder, "score", "--from", day, "--to", day)
    both = read(
        weekly,
        "SELECT * FROM churn_scores JOIN churn_training_rows USING (customer_id) "
        f"WHERE score_date = '{day}' AND row_date = score_date",
    )
    assert len(both) > 1000
    np.testing.assert_allclose(both.churn_probability, both.held_out_probability, atol=1e-5)


def test_the_default_list_is_selective_when_churn_is_common_and_the_model_weak(spark, new_url, tmp_path):
    url, rows = new_url("sqlite"), weakly_predictable(0.7, 3000)
    put_table(url, "history", rows[:2500])
    put_table(url, "tonight", rows[2500:].drop(columns="churned"))
    project = write_project(tmp_path, url)
    retrain(project)
    churn(tmp_path, "score")
    current = read(project, "SELECT * FROM churn_current ORDER BY churn_probability DESC")
    assert current.retention_flag.tolist() == [1] * 100 + [0] * 400


def test_risk_and_being_worth_a_contact_are_two_things(weekly):
    churn(weekly.folder, "score", "--date", END, env={"CHURN_RETENTION__OFFER_COST": "40"})
    current = read(weekly, "SELECT * FROM churn_current")
    at_risk = current[current.risk_tier.isin(["high", "critical"])]
    assert at_risk.reason_1.notna().all() and at_risk.status.notna().all()
    np.testing.assert_allclose(
        current.expected_profit, current.churn_probability * 0.5 * current.customer_value - 40
    )

    riskiest = (
        at_risk.query("contactable == 1 and expected_profit <= 0").nlargest(1, "churn_probability").iloc[0]
    )
    explained = churn(weekly.folder, "explain", riskiest.customer_id, "--nights", 1)
    assert "unprofitable" in explained and (riskiest.why_1 or riskiest.reason_1) in explained


@pytest.mark.parametrize("effect", [0, 0.8])
def test_contacts_with_no_control_group_neither_blame_nor_blunt_the_model(spark, tmp_path, effect):
    retention = {"control_share": 0, "max_contacts": 300, "offer_cost": 2}
    played_weeks(tmp_path, weeks=24, scenario=Scenario(end=END, campaign_effect=effect), retention=retention)
    project = Project.open(tmp_path)

    night = read(project, "SELECT * FROM churn_performance WHERE model = 'blend' ORDER BY score_date").iloc[0]
    published = read(project, "SELECT * FROM churn_published ORDER BY score_date").iloc[0]
    assert night.customers == published.customers - published.flagged
    assert "Retraining is due" not in churn(tmp_path, "status", status=1)

    output = churn(tmp_path, "retrain", "--as-of", END)
    assert "contacted with no control group" in output and ("were reweighted" in output) == bool(effect)
    uncontacted = Simulation(Scenario(end=END))  # the same people, had nobody ever called them
    uncontacted.advance_to(END)
    truth = pa.Table.from_batches(uncontacted.snapshots(weeks_ago(24))).to_pandas().churned.mean()
    history = read_history(project, END, lambda *_: None)
    recent = history.dates >= np.datetime64(weeks_ago(24))
    weights = history.weights[recent] if effect else None
    assert np.average(history.labels[recent], weights=weights) == pytest.approx(truth, rel=0.1)
