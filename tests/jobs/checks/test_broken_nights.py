"""What stops a run, what is set aside, and what only warns."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest

from churn_jobs.errors import DataRefused
from churn_jobs.score.validate import validate
from tests.support.commands import churn
from tests.support.projects import copy_of, current_scores, execute, put_tonight, read, reconfigure, tonight

DAY, NEXT = dt.date(2026, 1, 1), dt.date(2026, 1, 2)

BREAKAGES = {
    "not_empty": (lambda rows: rows[:0], "the snapshot is empty"),
    "row_count": (lambda rows: rows[:300], "sharp fall in rows: 300, against 600"),
    "unique_ids": (lambda rows: pd.concat([rows, rows]), "id: 600 of 1,200 rows repeat an id"),
    "exists:tenure": (lambda rows: rows.drop(columns="tenure"), "tenure: the column is missing"),
    "not_null:charges": (lambda rows: rows.assign(charges=np.nan), "charges: suddenly NULL"),
    "not_null:region": (lambda rows: rows.assign(region=""), "region: suddenly NULL"),
    "not_null:last_login": (lambda rows: rows.assign(last_login=None), "last_login: suddenly NULL"),
    "not_constant:complaints": (lambda rows: rows.assign(complaints=0), "complaints: suddenly constant"),
    "not_constant:contract": (lambda rows: rows.assign(contract="Monthly"), "contract: suddenly constant"),
    "not_constant:last_login": (
        lambda rows: rows.assign(last_login="1970-01-01"),
        "last_login: suddenly constant",
    ),
    "not_zero:charges": (
        lambda rows: rows.assign(charges=rows.charges * (rows.index < 9)),
        "charges: suddenly zero",
    ),
    "scale:charges": (lambda rows: rows.assign(charges=rows.charges * 100), "dollars to cents"),
    "scale:tenure": (lambda rows: rows.assign(tenure=rows.tenure / 100), "tenure: its typical value"),
    "known_levels:contract": (lambda rows: rows.assign(contract=rows.contract.str[0]), "contract: recoded"),
    "known_levels:autopay": (lambda rows: rows.assign(autopay=rows.autopay + 1), "autopay: recoded"),
    "kept_levels:region": (lambda rows: rows.replace({"North": "N"}), "region: a common value"),
    "rejected_share": (
        lambda rows: rows.assign(tenure=rows.tenure.astype(str).mask(rows.index < 30, "PRIVATE")),
        "tenure: text that is not a number: 30",
    ),
}


@pytest.fixture(scope="module")
def published(template, spark, new_url, tmp_path_factory):
    project = copy_of(template, tmp_path_factory.mktemp("published"), new_url("postgresql"))
    churn(project.folder, "score", "--date", DAY)
    return project, current_scores(project)


@pytest.mark.parametrize("check", BREAKAGES)
def test_a_broken_night_exits_3_names_the_cause_and_publishes_nothing(published, check):
    (project, before), (breaking, cause) = published, BREAKAGES[check]
    put_tonight(project, breaking(tonight()))
    output = churn(project.folder, "score", "--date", NEXT, status=3)
    assert cause in output and f"[{check}]" in output and "PRIVATE" not in output
    pd.testing.assert_series_equal(current_scores(project), before)
    run = read(project, "SELECT * FROM churn_runs ORDER BY started_at").iloc[-1]
    assert run.status == "failed" and cause in run.error
    assert pd.isna(run.rows_read) or run.rows_read == run.rows_scored + run.rows_rejected
    checks = read(project, f"SELECT * FROM churn_checks WHERE run_id = '{run.run_id}' AND NOT success")
    assert check in set(checks.check_name) and "PRIVATE" not in checks.to_csv()
    assert not list(project.path(".churn/staging").iterdir())


def test_stale_data_stops_the_run(project):
    (project.folder / "sql/freshness.sql").write_text("SELECT '2025-12-29 23:00:00'")
    churn(project.folder, "validate", "--date", DAY)
    assert "stale: sql/freshness.sql is 2025-12-29" in churn(
        project.folder, "validate", "--date", NEXT, status=3
    )
    (project.folder / "sql/freshness.sql").unlink()
    reconfigure(
        project,
        snapshot="SELECT *, '2025-12-01' AS day FROM tonight",
        data={"date": "day", "horizon_days": 30},
    )
    assert "stale: the newest day is 2025-12-01" in churn(project.folder, "validate", "--date", DAY, status=3)


def test_scores_that_collapse_stop_the_run_even_if_the_columns_were_accepted(project):
    frame = tonight()
    put_tonight(project, frame.assign(**frame.drop(columns="id").iloc[0]))
    churn(project.folder, "validate", "--date", DAY, status=3)
    for name in set(read(project, "SELECT check_name FROM churn_checks WHERE NOT success").check_name):
        churn(project.folder, "checks", "accept", name, "--reason", "test")
    assert "the scores collapse to one value" in churn(project.folder, "score", "--date", DAY, status=3)
    assert current_scores(project).empty


def test_an_acceptance_lasts_until_its_date_or_the_next_promotion(project):
    execute(project, "UPDATE tonight SET complaints = 1")
    name = "not_constant:complaints"
    assert f"churn checks accept {name}" in churn(project.folder, "validate", "--date", DAY, status=3)
    assert "Did you mean" in churn(project.folder, "checks", "accept", name[:-1], "--reason", "x", status=2)
    assert "cannot be accepted" in churn(
        project.folder, "checks", "accept", "not_empty", "--reason", "x", status=2
    )

    churn(project.folder, "checks", "accept", name, "--reason", "Support desk closed", "--until", DAY)
    assert "accepted" in churn(project.folder, "validate", "--date", DAY)
    churn(project.folder, "validate", "--date", NEXT, status=3)
    record = read(project, "SELECT * FROM churn_acceptances").iloc[0]
    assert record.reason == "Support desk closed" and "@" in record.accepted_by

    churn(project.folder, "checks", "accept", name, "--reason", "For good")
    churn(project.folder, "validate", "--date", NEXT)
    churn(project.folder, "retrain", "--as-of", DAY)
    churn(project.folder, "validate", "--date", NEXT, status=3)


def test_a_renamed_level_is_mapped_without_retraining(project):
    churn(project.folder, "score", "--date", DAY)
    before = current_scores(project)
    execute(project, "UPDATE tonight SET contract = 'Flex' WHERE contract = 'Monthly'")
    reconfigure(project, data={"level_map": {"contract": {"Flex": "Monthly"}}})
    churn(project.folder, "score", "--date", DAY)
    pd.testing.assert_series_equal(current_scores(project), before)


def test_an_identical_snapshot_only_warns(project):
    assert "identical" not in churn(project.folder, "score", "--date", DAY)
    assert "identical to the previous night's" in churn(project.folder, "score", "--date", NEXT)


def test_a_few_bad_rows_are_set_aside(core_project):
    rows = tonight(1000).astype({"tenure": str})
    rows.loc[0, "id"], rows.loc[1, "id"] = None, " "
    rows.loc[2, "tenure"], rows.loc[3, "charges"] = "PRIVATE", np.inf
    put_tonight(core_project, pd.concat([rows, rows[4:5], rows[5:6].assign(region="Moon")]))
    output = churn(core_project.folder, "score", "--date", DAY)
    rejected = read(core_project, "SELECT * FROM churn_rejected ORDER BY source_row")
    assert rejected[["customer_id", "reason"]].to_numpy().tolist() == [
        [None, "id: no usable id"],
        [None, "id: no usable id"],
        ["900002", "tenure: text that is not a number"],
        ["900003", "charges: infinity"],
        ["900005", "its id has several rows that differ"],
        ["900004", "an exact copy of an earlier row"],
        ["900005", "its id has several rows that differ"],
    ]
    run = read(core_project, "SELECT * FROM churn_runs").iloc[0]
    assert (run.rows_read, run.rows_scored, run.rows_rejected) == (1002, 995, 7) and "PRIVATE" not in output
    assert len(current_scores(core_project)) == 995


def test_the_whole_snapshot_is_judged_never_one_batch(project, monkeypatch):
    monkeypatch.setattr("churn_jobs.warehouse.engines.generic.BATCH_CELLS", 1)
    monkeypatch.setattr("churn_jobs.checks.columns.CHECK_ROWS", 1)
    rows = tonight(4000).sort_values("contract")  # so the first batch has one contract, and no charges
    rows.iloc[:1000, rows.columns.get_loc("charges")] = np.nan
    put_tonight(project, rows)
    failed = [check for check in validate(project, DAY).checks if not check.success]
    assert [(check.check_name, check.unexpected_count) for check in failed] == [
        ("missing:charges", rows.charges.isna().sum())
    ]
    put_tonight(project, pd.concat([rows, rows[:500]]))  # the copies are batches apart
    assert "[unique_ids]" in churn(project.folder, "validate", "--date", DAY, status=3)


def test_executors_find_what_the_driver_does(project):
    rows = tonight(3000)
    put_tonight(project, rows.assign(charges=rows.charges * 100, region=rows.region.replace("North", "Nord")))
    found = []
    for parts in (1, 3):
        changed = reconfigure(project, spark={"extract_partitions": parts})
        with pytest.raises(DataRefused, match="scale:charges"):
            validate(changed, DAY)
        found.append([vars(check) | {"run_id": None} for check in changed.store.checks.of_run(None)[1]])
    assert found[0] == found[1]


def test_a_tiny_snapshot_is_not_stopped_by_chance(project):
    put_tonight(project, tonight()[:1])
    assert "1 of 1 rows scored" in churn(project.folder, "score", "--date", DAY)


def test_input_past_the_limits_is_refused(project):
    execute(project, "UPDATE tonight SET region = hex(zeroblob(5001)) WHERE id = '900001'")
    assert "'region' holds text past the limit of 10,000" in churn(project.folder, "validate", status=3)
    reconfigure(project, snapshot=f"SELECT *, {', '.join(f'1 AS c{n}' for n in range(1000))} FROM tonight")
    assert "The limit is 1,000" in churn(project.folder, "validate", status=3)


def own_suite(project, *expectations):
    (project.folder / "expectations").mkdir(exist_ok=True)
    (project.folder / "expectations/snapshot.json").write_text(
        json.dumps({"name": "mine", "expectations": expectations})
    )


def test_the_users_suite_runs_on_the_whole_snapshot(project, monkeypatch):
    monkeypatch.setattr("churn_jobs.warehouse.engines.generic.BATCH_CELLS", 1)
    put_tonight(
        project,
        tonight(2500).assign(**{"E.mail": lambda rows: ("PRIVATE" + rows.id).mask(rows.index < 1000)}),
    )
    rows = {"type": "expect_table_row_count_to_equal", "kwargs": {"value": 2500}}
    unique = {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "ID"}}
    mail = {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "E.mail", "regex": "@"}}
    own_suite(project, rows, unique, mail | {"severity": "warning"})
    output = churn(project.folder, "validate", "--date", DAY)
    assert "(1,500 of 1,500 rows)" in output and "PRIVATE" not in output

    own_suite(
        project,
        mail,
        {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "gone", "min_value": 0}},
    )
    output = churn(project.folder, "validate", "--date", DAY, status=3)
    assert "E.mail: expect_column_values_to_match_regex failed" in output
    assert "gone: expect_column_mean_to_be_between crashed, which counts as a failure" in output
    assert "PRIVATE" not in output + read(project, "SELECT * FROM churn_checks").to_csv()
    assert "E.mail" in churn(project.folder, "checks", "list")
    churn(project.folder, "checks", "docs")
    page = (project.folder / "data-docs.html").read_text()
    assert "counts as a failure" in page and "PRIVATE" not in page

    own_suite(project, {"type": "expect_miracles", "kwargs": {}})
    assert "is not a Great Expectations suite" in churn(project.folder, "validate", status=2)


def test_the_learned_suite_can_be_copied_and_overridden(project):
    learned = json.loads(churn(project.folder, "checks", "suite"))["expectations"]
    copied = [item for item in learned if item["kwargs"]["column"] in ("charges", "contract")]
    own_suite(project, *copied)
    assert all(check.success for check in validate(project, DAY).checks)
    execute(project, "UPDATE tonight SET charges = charges * 100")
    assert "[scale:charges]" in churn(project.folder, "validate", "--date", DAY, status=3)
    own_suite(
        project, *(item | {"severity": "warning"} for item in copied if item["meta"]["check"] == "scale")
    )
    assert "dollars to cents" in churn(project.folder, "validate", "--date", DAY)


def test_the_policys_own_columns_are_checked_against_the_night_before(project):
    rows = tonight().assign(opted_out=[1, 0, 0] * 200, revenue=120.0)
    put_tonight(project, rows)
    reconfigure(project, retention={"do_not_contact": "opted_out", "customer_value": "revenue"})
    churn(project.folder, "score", "--date", DAY)
    put_tonight(project, rows.assign(opted_out=None, revenue=12_000.0))
    output = churn(project.folder, "validate", "--date", NEXT, status=3)
    assert (
        "opted_out: only 0 customers are marked" in output
        and "revenue: its typical value is 100 times off" in output
    )


def test_an_unreadable_or_stray_date_cannot_hide_stale_data(project):
    reconfigure(project, data={"date": "day", "horizon_days": 30})
    put_tonight(project, tonight().assign(day="01.12.2025"))
    assert "day: no year-first date: 600" in churn(project.folder, "validate", "--date", DAY, status=3)
    put_tonight(project, tonight().assign(day=["2099-01-01"] + ["2025-12-01"] * 599))
    assert "[fresh]" in churn(project.folder, "validate", "--date", DAY, status=3)
