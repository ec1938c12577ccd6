"""A night against the nights before it, customer by customer."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest

from churn_jobs.project import Project
from tests.support.commands import churn
from tests.support.projects import current_scores, execute, put_tonight, read, tonight
from tests.support.weekly import BEHAVIOUR, END, change_last_snapshot, weeks_ago

pytestmark = pytest.mark.slow


def shuffled(rows, columns, share=1):
    chosen = rows.sample(frac=share, random_state=0).index
    rows.loc[chosen.sort_values(), columns] = rows.loc[chosen, columns].to_numpy()
    return rows


def zeroed(rows, where):
    rows.loc[where, "hours_watched_28d"], rows.loc[where, "hours_change_pct"] = 0, -100
    return rows


BREAKAGES = {
    "ids shuffled": ("score_correlation", lambda rows: shuffled(rows, ["customer_id"])),
    "half of the ids shuffled": ("score_correlation", lambda rows: shuffled(rows, ["customer_id"], 0.5)),
    "behaviour shuffled": ("score_correlation", lambda rows: shuffled(rows, BEHAVIOUR)),
    "all ids new": ("same_customers", lambda rows: rows.assign(customer_id="X" + rows.customer_id)),
    "a region's usage zeroed": ("score_jumps", lambda rows: zeroed(rows, rows.region == "West")),
    "hours and age swapped": (
        "score_level",
        lambda rows: rows.assign(hours_watched_28d=rows.age, age=rows.hours_watched_28d),
    ),
    "hours divided by 4": (
        "score_level",
        lambda rows: rows.assign(hours_watched_28d=rows.hours_watched_28d / 4),
    ),
    "a quarter of the rows old": (
        "fresh_rows",
        lambda rows: rows.assign(
            snapshot_date=rows.snapshot_date.mask(rows.index % 4 == 0, str(weeks_ago(12)))
        ),
    ),
    "40% of the opt-outs lost": (
        "do_not_contact",
        lambda rows: rows.assign(do_not_contact=rows.do_not_contact * (rows.index % 5 > 1)),
    ),
}


def without_nights(project):
    for day in read(project, "SELECT score_date FROM churn_published").score_date:
        churn(project.folder, "unpublish", day, "--yes")


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_night_that_breaks_with_those_before_it_is_refused(weekly, breakage):
    (check, change), before = BREAKAGES[breakage], current_scores(weekly)
    change_last_snapshot(weekly, change)
    assert f"[{check}]" in churn(weekly.folder, "score", "--date", END, status=3)
    assert current_scores(weekly).equals(before)


def test_it_can_be_accepted_and_does_not_become_usual(weekly):
    later = END + dt.timedelta(7)
    change_last_snapshot(weekly, lambda rows: rows.assign(customer_id="X" + rows.customer_id))
    churn(weekly.folder, "validate", "--date", END, status=3)
    churn(weekly.folder, "checks", "accept", "same_customers", "--reason", "New CRM", "--until", END)
    assert "[same_customers, accepted]" in churn(weekly.folder, "score", "--date", END)

    change_last_snapshot(weekly, lambda rows: rows.assign(snapshot_date=str(later)))
    assert "[same_customers]" in churn(weekly.folder, "validate", "--date", later, status=3)


@pytest.mark.parametrize(
    "breakage", ["ids shuffled", "all ids new", "hours divided by 4", "a quarter of the rows old"]
)
def test_before_any_night_the_history_is_what_counts(weekly, breakage):
    without_nights(weekly)
    churn(weekly.folder, "validate", "--date", END)
    check, change = BREAKAGES[breakage]
    change_last_snapshot(weekly, change)
    assert f"[{check}]" in churn(weekly.folder, "validate", "--date", END, status=3)


def test_a_very_different_new_champion_passes_and_a_broken_night_still_does_not(weekly):
    excluded = json.dumps(["annual_value", "do_not_contact", *BEHAVIOUR])
    churn(weekly.folder, "retrain", "--as-of", weeks_ago(5), env={"CHURN_DATA__EXCLUDE": excluded})
    churn(weekly.folder, "models", "promote", 2)
    churn(weekly.folder, "validate", "--date", END)

    change_last_snapshot(
        weekly, lambda rows: rows.drop(columns=BEHAVIOUR)
    )  # the earlier model cannot score these
    churn(weekly.folder, "validate", "--date", END)
    change_last_snapshot(weekly, BREAKAGES["ids shuffled"][1])
    assert "[score_correlation]" in churn(weekly.folder, "validate", "--date", END, status=3)


def test_a_champion_that_was_retrained_on_recoded_data_passes(project):
    churn(project.folder, "score", "--date", "2026-01-01")
    for table in ("history", "tonight"):
        execute(
            project, f"UPDATE {table} SET contract = 'plan ' || length(contract) || substr(contract, 1, 1)"
        )
    churn(project.folder, "retrain", "--as-of", "2026-01-01")
    assert "by model 2" in churn(project.folder, "score", "--date", "2026-01-02")


def test_a_fault_does_not_pass_by_waiting(weekly):
    for day in (END + dt.timedelta(7), END + dt.timedelta(70)):
        change_last_snapshot(
            weekly, lambda rows, day=day: zeroed(rows, rows.region == "West").assign(snapshot_date=str(day))
        )
        assert "[score_jumps]" in churn(weekly.folder, "score", "--date", day, status=3)


def test_a_long_gap_is_allowed_more_change(weekly):
    for weeks in range(5):
        churn(weekly.folder, "unpublish", weeks_ago(weeks), "--yes")
    churn(weekly.folder, "validate", "--date", END)
    churn(weekly.folder, "score", "--from", weeks_ago(40), "--to", weeks_ago(10), "--every", 210)
    assert len(read(weekly, "SELECT * FROM churn_published")) == 3


def test_an_undated_table_is_compared_too(project):
    churn(project.folder, "score", "--date", "2026-01-01")
    put_tonight(project, tonight().assign(id=np.random.default_rng(0).permutation(tonight().id)))
    assert "[score_correlation]" in churn(project.folder, "score", "--date", "2026-01-02", status=3)


SEASONAL = {
    "cdnow.csv": ("--id customer_id --event-time date --amount dollar_value", "1997-12-01", "1998-06-29"),
    "online_retail_ii.parquet": (
        "--id CustomerID --event-time InvoiceDate --amount Amount",
        "2010-11-01",
        "2011-12-05",
    ),
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("file", SEASONAL)
def test_weekly_nights_on_real_events_pass(real_data, spark, tmp_path, file):
    columns, first, last = SEASONAL[file]
    churn(tmp_path, "load", real_data / file, "--table", "events", "--url", "duckdb:///warehouse.duckdb")
    churn(tmp_path, "init", "--table", "events", *columns.split(), "--url", "duckdb:///warehouse.duckdb")
    churn(tmp_path, "retrain", "--as-of", first, env={"CHURN_MODEL__TRIALS": "0", "CHURN_MODEL__EPOCHS": "2"})
    closed_at_christmas = {"CHURN_CHECKS__MAX_LAG_DAYS": "14"}
    churn(tmp_path, "score", "--from", first, "--to", last, "--every", 7, env=closed_at_christmas)

    nights = read(Project.open(tmp_path), "SELECT customers, flagged FROM churn_published")
    assert len(nights) == len(pd.date_range(first, last, freq="7D"))
    assert (nights.flagged <= nights.customers / 5 + 1).all()
