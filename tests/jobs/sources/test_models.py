"""From raw tables to published scores."""

import json
import shutil
from contextlib import closing

import pytest

from churn_jobs.project import Project
from churn_jobs.store.records import Model, Night, Performance, Run, Score
from tests.support.commands import churn
from tests.support.projects_from_files import load_text, query_rows, start_project
from tests.support.public_tables import PUBLIC, check_tables_become_scores
from tests.support.raw_tables import DAY, EVENTS, csv, day, purchases, purchases_csv

QUICK = {"CHURN_MODEL__TRIALS": "0", "CHURN_MODEL__EPOCHS": "1"}
ROWS = purchases(300, -330, 60)


def found(folder, kind, **equal):
    with closing(Project.open(folder)) as project:
        return project.store.find(kind, **equal)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, spark):
    folder = tmp_path_factory.mktemp("raw")
    start_project(folder, purchases_csv(ROWS), *EVENTS)
    churn(folder, "retrain", "--as-of", day(-60), env=QUICK)
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "project")


@pytest.mark.slow
def test_a_model_keeps_its_features_when_the_sources_change(folder):
    def scores():
        churn(folder, "score", "--date", DAY)
        return {row.customer_id: row.churn_probability for row in found(folder, Score)}

    first = scores()
    last = {who: offset for who, offset, _ in ROWS}
    complaints = [(who, day(offset - 9 * n)) for who, offset in last.items() if offset < 30 for n in range(3)]
    complaints += [(n % 300, day(n // 4 - 330)) for n in range(1560)]
    load_text(folder, csv("who,at", *complaints), table="complaints")
    churn(folder, "add", "complaints", "--id", "who", "--time", "at")
    settings = folder / "churn.toml"
    text = settings.read_text().replace('amount = "paid"\n', "")  # version 1 uses the amounts
    text = text.replace("value_days =", "# value_days =")
    settings.write_text(text + '\n[monitoring]\nsegments = ["complaints_active_days_7d"]\n')

    output = churn(folder, "retrain", "--as-of", DAY, env=QUICK)
    assert "It is not worse than version 1" in output
    old, new = (json.loads(model.card) for model in found(folder, Model))
    assert any(name.startswith("spend") for name in old["columns"])
    assert not any(name.startswith(("spend", "champion")) for name in new["columns"])
    assert set(new["features"]) == set(new["columns"])
    assert {feature["source"] for feature in new["features"].values()} == {"t", "complaints"}
    assert scores() != first
    nightly = found(folder, Run, job="score", model_version=2)[0].sql_text
    assert (
        nightly.rpartition("SELECT")[2].count(" AS complaints_") < len(new["columns"]) < len(new["unhelpful"])
    )
    assert nightly in churn(folder, "sql", "snapshot", "--date", DAY)

    load_text(folder, csv("who,at", *(row for row in complaints if row[1] < day(-7))), table="complaints")
    assert "[source_fresh:complaints]" in churn(folder, "score", "--date", DAY, status=3)
    churn(folder, "models", "rollback")
    assert scores() == pytest.approx(first)


@pytest.mark.slow
def test_a_stray_row_does_not_make_stale_data_fresh(folder):
    load_text(folder, purchases_csv([*(row for row in ROWS if row[1] < -10), (1, -1, 5)]))
    assert f"usual rows in t is {day(-11)}" in churn(folder, "validate", "--date", DAY, status=3)


@pytest.mark.slow
def test_outcomes_are_corrected_when_rows_arrive_late(folder):
    def measured():
        churn(folder, "score", "--date", day(31))
        return found(folder, Performance, score_date=DAY)[0].churners

    churn(folder, "score", "--from", DAY, "--to", DAY)  # a backfill, so that nobody counts as contacted
    truth = sum(row["churned"] for row in query_rows(folder, "outcomes", DAY))
    assert found(folder, Performance, score_date=DAY)[0].churners == truth  # its outcomes were loaded already
    load_text(folder, purchases_csv([row for row in ROWS if row[1] < 0 or row[0] % 8]))
    for check in ("score_level", "score_jumps", "score_correlation"):
        churn(folder, "checks", "accept", check, "--reason", "a month has passed")
    assert measured() > truth + 5

    load_text(folder, purchases_csv(ROWS))
    assert measured() == truth
    assert found(folder, Night, score_date=DAY)[0].outcome_rows == sum(0 <= row[1] < 30 for row in ROWS)


@pytest.mark.slow
def test_executors_read_the_generated_snapshot_in_parts(folder):
    churn(folder, "score", "--date", DAY, env={"CHURN_SPARK__EXTRACT_PARTITIONS": "2"})
    scored = sorted(row.customer_id for row in found(folder, Score))
    assert scored == sorted(row["who"] for row in query_rows(folder, "snapshot", DAY))


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", PUBLIC)
def test_public_tables_become_scores_with_no_sql(real_data, spark, tmp_path, any_url, name):
    # Other processes cannot open a DuckDB file that is in use.
    partitions = 2 if name == "ravenstack" and "duckdb" not in any_url else 1
    check_tables_become_scores(name, real_data, tmp_path, any_url, partitions)
