import datetime as dt
import json
import stat

import numpy as np
import pandas as pd
import pytest

from churn_jobs.score import score
from churn_jobs.store.views import all_views
from tests.support.commands import churn
from tests.support.projects import (
    bundle_of,
    copy_of,
    current_scores,
    execute,
    put_tonight,
    read,
    reconfigure,
    subscribers,
    tonight,
)
from tests.support.servers import PostgreSQL

DAY = dt.date(2026, 1, 1)
LOOKS_BACK = "SELECT *, :score_date AS today FROM tonight"


def test_two_nights_fill_every_table_and_view(template, spark, any_url, tmp_path):
    retention = {"control_share": 0.2, "cooldown_days": 1, "customer_value": "charges", "max_contacts": 50}
    project = copy_of(template, tmp_path, any_url, retention=retention, monitoring={"segments": ["region"]})
    assert "600 of 600 rows scored by model 1, 50 flagged" in churn(tmp_path, "score", "--date", DAY)
    put_tonight(project, tonight().assign(complaints=lambda frame: frame.complaints + (frame.index < 50)))
    churn(tmp_path, "score", "--date", DAY + dt.timedelta(1))

    views = {view.name: read(project, f"SELECT * FROM {view.name}") for view in all_views()}
    current = views["churn_current"]
    assert sorted(current.customer_id) == sorted(tonight().id)
    assert {str(day) for day in current.score_date} == {"2026-01-02"}
    assert current.retention_flag.notna().all() and current.retention_flag.sum() == 50
    assert current.sort_values("churn_probability").risk_percentile.is_monotonic_increasing
    assert current.risk_percentile.max() == 100
    assert current.groupby("risk_tier").churn_probability.min().sort_values().index.tolist() == [
        "low",
        "medium",
        "high",
        "critical",
    ]
    assert views["churn_open_flags"].customer_id.nunique() == len(views["churn_open_flags"]) == 100
    assert views["churn_daily_summary"].customers.sum() == 1200
    assert len(views["churn_risers"]) > 10 and len(views["churn_model_health"]) == 2
    assert views["churn_drivers"].sort_values("first_reason_customers").feature.iloc[-1] == "contract"
    assert read(project, "SELECT SUM(customers) AS n FROM churn_segments").n[0] == 1200
    by_region = read(project, "SELECT * FROM churn_segment_summary WHERE is_current").set_index(
        "segment_value"
    )

    at_risk = (current.churn_probability * current.customer_value).groupby(current.region).sum()
    assert by_region.revenue_at_risk.to_dict() == pytest.approx(at_risk.to_dict())

    for name in ("churn_daily_summary", "churn_model_health"):
        assert read(project, f"SELECT SUM(customers) AS n FROM {name} WHERE is_current").n[0] == 600
    for name in ("churn_drivers", "churn_daily_summary", "churn_model_health"):
        assert {str(day) for day in views[name].query("is_current == 1").score_date} == {"2026-01-02"}
    labels = read(project, "SELECT DISTINCT tier_label, risk_tier FROM churn_daily_summary ORDER BY 1")
    assert labels.risk_tier.tolist() == ["low", "medium", "high", "critical"]
    assert set(zip(current.tier_label, current.risk_tier, strict=True)) == set(map(tuple, labels.values))
    risers = views["churn_risers"].set_index("customer_id")[["tier_label", "customer_value", "contactable"]]
    assert risers.equals(current.set_index("customer_id").loc[risers.index, risers.columns])

    run = read(project, "SELECT * FROM churn_runs ORDER BY started_at", state=True).iloc[-1]
    assert (run.status, run.rows_read, run.rows_scored, run.rows_rejected) == ("succeeded", 600, 600, 0)
    assert run.sql_text == "SELECT * FROM tonight" and run.run_by and run.code_version
    assert (
        json.loads(run.settings)["retention"]["max_contacts"] == 50
        and PostgreSQL.password not in run.settings
    )
    assert "Contract: Monthly" in churn(
        tmp_path, "explain", current.sort_values("priority").customer_id.iloc[0]
    )


def test_the_planted_cause_is_the_first_reason_and_hidden_columns_never_show(project):
    churn(project.folder, "score", "--date", DAY)
    flags = read(project, "SELECT * FROM churn_retention_flags")
    assert (flags.reason_1 == "contract = Monthly").mean() > 0.95
    reasons = read(project, "SELECT * FROM churn_reasons ORDER BY customer_id, reason_rank")
    assert (reasons.contribution > 0).all() and set(reasons.customer_id) == set(
        flags.query("status == 'flagged'").customer_id
    )
    bundle, source = bundle_of(project), tonight().set_index("id")
    expected = bundle.reasons(source.loc[flags.customer_id], DAY)
    assert expected.to_numpy().tolist() == flags[list(expected)].to_numpy().tolist()
    assert flags.why_1.str.startswith("Contract: Monthly").mean() > 0.95
    said = bundle.sentences(source.loc[flags.customer_id], DAY)
    assert said.to_numpy().tolist() == flags[list(said)].to_numpy().tolist()

    reconfigure(project, reasons={"contrat": {"label": "Plan"}})
    assert "[exists:contrat]" in churn(project.folder, "score", "--date", DAY, status=3)
    reconfigure(project, reasons={"contract": {"template": "Pays {value}"}})
    churn(project.folder, "score", "--date", DAY)
    assert (read(project, "SELECT * FROM churn_retention_flags").why_1 == "Pays Monthly").mean() > 0.95

    reconfigure(project, retention={"hidden_reasons": ["CONTRACT"]})
    churn(project.folder, "score", "--date", DAY)
    assert "Monthly" not in read(project, "SELECT * FROM churn_retention_flags").to_csv()
    assert "contract" not in set(read(project, "SELECT * FROM churn_reasons").feature)


@pytest.mark.parametrize("batch_cells", [10**6, 1])
def test_sparks_scores_equal_the_bundles_however_rows_are_split(project, spark, monkeypatch, batch_cells):
    batch_size = spark.conf.get("spark.sql.execution.arrow.maxRecordsPerBatch")
    monkeypatch.setattr("churn_jobs.warehouse.engines.generic.BATCH_CELLS", batch_cells)
    frame = tonight(3001)  # in batches of 1,000, the last has one row
    frame.loc[:999, ["charges", "paperless", "last_login"]] = (
        None  # and the first has columns that are all NULL
    )
    put_tonight(project, frame)
    churn(project.folder, "score", "--date", DAY)
    expected = bundle_of(project).score(frame.set_index("id"), DAY)
    published = read(project, "SELECT * FROM churn_scores").set_index("customer_id").loc[expected.index]
    np.testing.assert_allclose(published[list(expected)], expected, atol=1e-6, rtol=0)
    assert spark.conf.get("spark.sql.execution.arrow.maxRecordsPerBatch") == batch_size


def test_a_block_with_no_row_fit_to_score_does_not_stop_the_others(project, monkeypatch):
    monkeypatch.setattr("churn_jobs.warehouse.engines.generic.BATCH_CELLS", 1)
    frame = tonight(1002)
    frame.loc[1000:, "id"] = None
    put_tonight(project, frame)
    churn(project.folder, "score", "--date", DAY)
    assert read(project, "SELECT * FROM churn_scores").customer_id.tolist() == frame.id[:1000].tolist()


def test_a_label_that_training_never_saw_is_not_taken_for_staying(project):
    frame = tonight().assign(churned=["no", "1", None, " "] * 150)
    frame.loc[:1, "churned"] = "Closed"
    put_tonight(project, frame)
    churn(project.folder, "score", "--date", DAY)
    assert read(project, "SELECT * FROM churn_rejected").customer_id.tolist() == frame.id[:2].tolist()

    put_tonight(project, frame.replace({"churned": {"1": "Closed"}}))
    assert "churned: neither 'true' nor '0'" in churn(project.folder, "score", "--date", DAY, status=3)


def test_those_who_already_left_are_scored_but_never_flagged(project):
    reconfigure(project, snapshot="SELECT * FROM history")
    assert "may have seen the labels of 1,500 of these rows" in churn(project.folder, "score", "--date", DAY)
    current = read(project, "SELECT * FROM churn_current").set_index("customer_id")
    left = current.loc[subscribers().query("churned == 1").id]
    assert left.churn_probability.notna().all() and not left.retention_flag.any()
    assert set(left.status.dropna()) == {"excluded"} and current.retention_flag.any()


def test_the_latest_date_is_replaced_and_an_earlier_one_only_on_request(core_project):
    folder = core_project.folder
    for date in ("2026-01-01", "2026-01-02", "2026-01-02"):
        churn(folder, "score", "--date", date)
    assert "Add --replace" in churn(folder, "score", "--date", "2026-01-01", status=2)
    assert "already published" in churn(folder, "score", "--date", "2026-01-02", "--if-missing")
    churn(folder, "score", "--date", "2026-01-01", "--replace")
    nights = read(
        core_project,
        "SELECT COUNT(*) AS n, COUNT(DISTINCT run_id) AS runs FROM churn_scores GROUP BY score_date",
    )
    assert nights.to_numpy().tolist() == [[600, 1], [600, 1]]
    assert str(read(core_project, "SELECT score_date FROM churn_current").score_date[0]) == "2026-01-02"
    churn(folder, "unpublish", "2026-01-02", "--yes")
    assert str(read(core_project, "SELECT score_date FROM churn_current").score_date[0]) == "2026-01-01"


def test_a_backfill_fills_gaps_and_needs_a_query_that_looks_back(project):
    backfill = ("score", "--from", "2026-01-01", "--to", "2026-01-03")
    reconfigure(project, snapshot="SELECT * FROM tonight -- :score_date")
    assert "use :score_date" in churn(project.folder, *backfill, status=2)
    reconfigure(project, snapshot=LOOKS_BACK)
    churn(project.folder, "score", "--date", "2026-01-02")
    assert "1 of 3 dates were already published" in churn(project.folder, *backfill)
    assert read(project, "SELECT live FROM churn_published ORDER BY score_date").live.tolist() == [0, 1, 0]


def test_staging_is_private_and_removed(project):
    nights = score(project, [DAY])
    next(nights)
    (folder,) = project.path(".churn/staging").iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert list(nights) == [] and not folder.exists()


def test_a_project_folder_with_odd_characters(template, spark, new_url, tmp_path):
    project = copy_of(template, tmp_path / "o'dd [1] {a} 100% é*", new_url("sqlite"))
    churn(project.folder, "score", "--date", DAY)
    assert len(current_scores(project)) == 600


def test_a_second_run_exits_4(project):
    with project.warehouse.lock("score"):
        assert "holds the lock" in churn(project.folder, "score", status=4)


def test_planted_drift_is_reported_on_that_feature_only(project):
    churn(project.folder, "score", "--date", DAY)
    assert not read(project, "SELECT * FROM churn_drift").drifted.any()
    put_tonight(project, tonight().assign(charges=lambda frame: frame.charges * 1.4))
    assert "Drift since training: charges" in churn(project.folder, "score", "--date", DAY)
    drifted = read(project, "SELECT feature FROM churn_drift WHERE drifted").feature
    assert set(drifted) - {"churn_probability"} == {"charges"}  # the scores may move with it
    status = json.loads(churn(project.folder, "status", "--json", status=1))
    (reason,) = status["retrain_reasons"]
    assert status["stale"] and reason.startswith("Drift since training in: charges")


def test_status_is_healthy_once_today_is_published(project):
    put_tonight(
        project,
        tonight().assign(
            last_login=lambda frame: (pd.to_datetime(frame.last_login) + (project.today() - DAY)).astype(str)
        ),
    )
    assert "No scores are published" in churn(project.folder, "status", status=1)
    churn(project.folder, "score")
    status = churn(project.folder, "status")
    assert "Scores: fresh" in status and "Problem" not in status and "due" not in status


def test_history_is_pruned_but_for_month_ends_and_flags(project):
    project = reconfigure(project, history={"keep_days": 2})
    list(score(project, [dt.date(2026, 1, 30) + dt.timedelta(n) for n in range(5)]))

    def dates(table):
        return sorted(day[5:] for day in read(project, f"SELECT DISTINCT score_date FROM {table}").score_date)

    assert dates("churn_scores") == dates("churn_reasons") == ["01-31", "02-02", "02-03"]
    assert len(dates("churn_retention_flags")) == len(dates("churn_daily_summary")) == 5


def test_a_mistyped_year_prunes_and_evaluates_nothing(project):
    execute(project, "UPDATE churn_models SET horizon_days = 30")
    ageless = "SELECT id, contract, region, tenure, complaints, charges, autopay, paperless, "
    ageless += "date(:score_date, -(id % 90) || ' days') AS last_login FROM tonight"
    project = reconfigure(project, snapshot=ageless, history={"keep_days": 9, "keep_month_ends": False})
    list(score(project, [project.today(), dt.date(2072, 1, 2)]))
    assert not read(project, "SELECT pruned, evaluated FROM churn_published").to_numpy().any()


def test_a_blank_in_sqlites_integer_ids_is_one_rejected_row(template, spark, new_url, tmp_path):
    project = copy_of(template, tmp_path, new_url("sqlite"), id_type="integer")
    put_tonight(project, tonight().astype({"id": int}))
    execute(project, "UPDATE tonight SET id = '' WHERE id = 900003")
    assert "599 of 600" in churn(tmp_path, "score", "--date", DAY)
