"""Labels that hold on the faults of real feeds. Those that need a model are in test_models.py."""

import datetime as dt
from contextlib import closing

import pandas as pd
import pytest

from churn_jobs.checks.sources import allowed_lag, check_sources
from churn_jobs.project import Project
from tests.support.commands import churn
from tests.support.projects_from_files import load_text, query_rows, start_project
from tests.support.raw_tables import DAY, EVENTS, csv, day, purchases, purchases_csv
from tests.support.warehouses import run

SUBSCRIPTIONS = ["--id", "who", "--start", "began", "--end", "ended", "--amount", "price"]


def subscriptions(*rows):
    def date(value):
        return value if isinstance(value, str) else day(value)

    return csv(
        "who,began,ended,price", *((who, day(start), date(end), price) for who, start, end, price in rows)
    )


def column(folder, query, name, date=DAY):
    return {row["who"]: row[name] for row in query_rows(folder, query, date)}


def churn_by_date(folder, date):
    return pd.DataFrame(query_rows(folder, "training", date)).groupby("snapshot_date")["churned"].mean()


def reach(folder, date):
    with closing(Project.open(folder)) as project:
        return project.queries.label_reach(date)


def test_cdnow_ends_where_its_volume_does(tmp_path, real_data, new_url):
    rows = pd.read_csv(real_data / "cdnow.csv", dtype=str).query("date <= '1998-02-28'")
    content = rows.to_csv(index=False) + "00001,1998-06-29,1,9.99\n"
    options = ["--id", "customer_id", "--event-time", "date"]
    assert "end on 1998-02-28" in start_project(tmp_path, content, *options, url=new_url("duckdb"))
    assert reach(tmp_path, dt.date(1998, 7, 1)).last == dt.date(1998, 2, 28)


@pytest.mark.parametrize("customers", [300, 12])
def test_stray_late_rows_do_not_extend_the_data(tmp_path, new_url, customers):
    rows = [*purchases(customers), (1, 70, 5), (2, 120, 5)]
    start_project(tmp_path, purchases_csv(rows), *EVENTS, url=new_url("duckdb"))
    assert day(-10) < reach(tmp_path, day(121)).last < DAY
    assert churn_by_date(tmp_path, day(121)).max() < 0.6


def test_an_outage_in_the_past_is_not_learned_as_churn(tmp_path, new_url):
    rows = [row for row in purchases() if not -200 < row[1] < -160]
    start_project(tmp_path, purchases_csv(rows), *EVENTS, url=new_url("duckdb"))
    assert churn_by_date(tmp_path, DAY).max() < 0.6


def test_weeks_whose_rows_are_mostly_missing_give_no_labels(tmp_path):
    rows = [row for number, row in enumerate(purchases()) if row[1] < -21 or number % 3 == 0]
    start_project(tmp_path, purchases_csv(rows), *EVENTS)
    assert day(-25) <= reach(tmp_path, DAY).last <= day(-20)


def test_ends_that_stop_being_recorded_are_named_and_not_trained_on(tmp_path):
    rows = [(n, n // 3 - 400, n // 3 - 360 + n % 50, 9) for n in range(1200)]
    rows = [(who, start, end if end < -120 else None, price) for who, start, end, price in rows]
    start_project(tmp_path, subscriptions(*rows), *SUBSCRIPTIONS)
    assert "ends in t (ended) stopped being recorded" in reach(tmp_path, DAY).cause
    assert churn_by_date(tmp_path, DAY).min() > 0.1
    assert "source_fresh:t (ends)" in failed_checks(tmp_path)


@pytest.mark.parametrize("never", ["0001-01-01", "1970-01-01", "9999-12-31"])
def test_a_stand_in_for_no_end_is_read_as_open(tmp_path, any_url, never):
    load_text(tmp_path, subscriptions(("open", -50, 99, 9), ("left", -50, -20, 9)), "--url", any_url)
    kind = "DATE " * any_url.startswith("trino")
    run(any_url, f"UPDATE t SET ended = {kind}'{never}' WHERE who = 'open'")
    assert "1 rows have a stand-in" in churn(
        tmp_path, "init", "--url", any_url, "--table", "t", *SUBSCRIPTIONS
    )
    assert column(tmp_path, "outcomes", "churned") == {"open": 0}


def test_another_end_before_its_start_is_refused_by_name(tmp_path):
    load_text(tmp_path, subscriptions(("a", -50, -60, 9), ("b", -50, None, 9)))
    assert "ended is before began" in churn(tmp_path, "init", "--table", "t", *SUBSCRIPTIONS, status=3)
    churn(tmp_path, "init", "--table", "t", *SUBSCRIPTIONS, "--where", "ended IS NULL OR ended >= began")
    assert column(tmp_path, "outcomes", "churned") == {"b": 0}


def test_a_late_renewal_is_not_churn_but_a_return_after_weeks_is(tmp_path, any_url):
    def renewing(who, gap):
        return [(who, -25, 4, 9), (who, 4 + gap, 60, 9)]

    gaps = {f"prompt {n}": 1 for n in range(40)} | {"late": 4, "less late": 2, "back": 25, "back later": 50}
    rows = [row for who, gap in gaps.items() for row in renewing(who, gap)]
    assert "grace period is 4 days" in start_project(
        tmp_path, subscriptions(*rows), *SUBSCRIPTIONS, url=any_url
    )
    assert {who for who, left in column(tmp_path, "outcomes", "churned").items() if left} == {
        "back",
        "back later",
    }
    assert column(tmp_path, "snapshot", "current_amount", day(7))["late"] == 9
    assert column(tmp_path, "snapshot", "days_to_renewal")["late"] == 5


def test_a_subscription_that_was_migrated_counts_once(tmp_path, any_url):
    rows = [("copied", -50, None, 9)] * 2 + [("closed", -50, 5, 9), ("closed", -50, None, 9)]
    output = start_project(tmp_path, subscriptions(*rows), *SUBSCRIPTIONS, url=any_url)
    assert "2 rows repeat" in output
    assert column(tmp_path, "snapshot", "current_amount") == {"copied": 9, "closed": 9}
    assert column(tmp_path, "outcomes", "churned") == {"copied": 0, "closed": 0}


def test_a_checkout_that_never_paid_is_never_a_customer(tmp_path, any_url):
    rows = [("unpaid", -1, 0, 0), ("paid a day", -1, 0, 5), ("free plan", -9, None, 0)]
    assert "1 rows are free" in start_project(tmp_path, subscriptions(*rows), *SUBSCRIPTIONS, url=any_url)
    assert column(tmp_path, "outcomes", "churned") == {"paid a day": 1, "free plan": 0}


def test_a_refund_is_a_feature_and_not_activity(tmp_path, any_url):
    rows = [
        ("a", -9, 20),
        ("a", -2, -5),
        ("a", 3, -15),
        ("b", -9, 20),
        ("b", 3, 1),
        ("c", -40, 9),
        ("c", -3, -9),
    ]
    start_project(tmp_path, purchases_csv(rows), *EVENTS, url=any_url)
    assert column(tmp_path, "outcomes", "churned") == {"a": 1, "b": 0}
    assert column(tmp_path, "snapshot", "recency_days") == {"a": 9, "b": 9}
    assert column(tmp_path, "snapshot", "refunded_share") == {"a": 0.25, "b": 0}


def test_events_with_no_id_are_counted(tmp_path):
    rows = [("a", -3, 1), (None, -3, 1), ("b", -2, 1), ("b", -1, 1)]
    assert "1 rows (25%) are left out: they have no who" in start_project(
        tmp_path, purchases_csv(rows), *EVENTS
    )


@pytest.mark.parametrize("other", ["1.04411E+19", "A17"])
def test_ids_that_a_spreadsheet_rounded_are_refused_by_name(tmp_path, other):
    rows = [("1.03293E+19", day(-3), 1), (other, day(-2), 1)]
    (tmp_path / "named.csv").write_text(csv("CustomerID,at,paid", *rows))
    refusal = churn(tmp_path, "load", tmp_path / "named.csv", "--table", "t", status=3)
    assert "'CustomerID' holds ids such as 1.03293E+19" in refusal
    load_text(tmp_path, csv("who,at,paid", *rows))  # nothing says yet that this is an id
    assert "'who' holds ids such as 1.03293E+19" in churn(tmp_path, "init", "--table", "t", *EVENTS, status=3)


@pytest.mark.parametrize("form", ["seconds", "milliseconds", "yyyymmdd"])
def test_times_that_are_numbers_are_read(tmp_path, any_url, form):
    def written(offset, second):
        epoch = (day(offset) - dt.date(1970, 1, 1)).days * 86_400 + second
        return {"seconds": epoch, "milliseconds": epoch * 1000, "yyyymmdd": f"{day(offset):%Y%m%d}"}[form]

    rows = [("a", written(-1, 86_399), 1), ("a", written(0, 0), 1), ("b", written(-29, 0), 1), ("b", 0, 1)]
    start_project(tmp_path, csv("who,at,paid", *rows), *EVENTS, url=any_url)
    assert column(tmp_path, "snapshot", "tenure_days") == {"a": 1, "b": 29}
    assert column(tmp_path, "outcomes", "churned") == {"a": 0, "b": 1}


def test_churn_can_be_a_table_of_cancellations(tmp_path, any_url):
    accounts = csv(
        "who,joined", *((who, day(-90)) for who in ("stays", "leaves", "left", "later")), ("left", day(9))
    )
    start_project(tmp_path, accounts, "--id", "who", "--start", "joined", url=any_url)
    assert "--cancellations" in churn(tmp_path, "sql", "snapshot", status=2)
    load_text(
        tmp_path, csv("who,at", ("leaves", day(29)), ("left", day(-1)), ("later", day(30))), table="exits"
    )
    churn(tmp_path, "add", "exits", "--id", "who", "--time", "at", "--cancellations")
    assert column(tmp_path, "outcomes", "churned") == {"stays": 0, "leaves": 1, "later": 0}
    assert column(tmp_path, "outcomes", "churned", day(10)) == {
        "stays": 0,
        "leaves": 1,
        "later": 1,
        "left": 0,
    }


def failed_checks(folder):
    with closing(Project.open(folder)) as project:
        checks = check_sources(project.settings, project.queries.feeds(DAY), DAY)
    return {check.check_name for check in checks if not check.success}


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ("DELETE FROM visits WHERE who = 7", set()),
        (f"DELETE FROM visits WHERE at >= '{day(-7)}'", {"source_fresh:visits"}),
        (f"DELETE FROM visits WHERE at >= '{day(-7)}' AND who % 4 > 0", {"source_volume:visits"}),
        (
            f"INSERT INTO visits SELECT visits.* FROM visits, (SELECT 1 UNION SELECT 2) WHERE at >= '{day(-7)}'",
            {"source_surge:visits"},
        ),
        ("DELETE FROM people", {"source_volume:people"}),
    ],
)
def test_each_source_has_its_own_freshness_and_volume(tmp_path, new_url, change, failed):
    url = new_url("sqlite")
    start_project(tmp_path, purchases_csv(purchases(100, -120)), *EVENTS, url=url)
    rare = [(1, offset, 1) for offset in (-99, -90, -88, -70, -66, -61, -50, -41, -39, -30, -22)]
    load_text(tmp_path, purchases_csv(purchases(200, -120, seed=1)), table="visits")
    load_text(tmp_path, purchases_csv(rare), table="complaints")
    load_text(tmp_path, csv("who,age", (1, 40)), table="people")
    for table, *options in (["visits", "--time=at"], ["complaints", "--time=at"], ["people", "--column=age"]):
        churn(tmp_path, "add", table, "--id", "who", *options)
    run(url, change)
    assert failed_checks(tmp_path) == failed


def test_a_yearly_closure_is_allowed_at_its_time_of_year_only(tmp_path):
    def is_open(offset):
        return not (0 < offset % 365 < 12 or 0 < (offset + 150) % 90 < 5)

    rows = [(who, offset, 1) for offset in range(-500, 1) if is_open(offset) for who in range(10)]
    start_project(tmp_path, purchases_csv(rows), *EVENTS)
    with closing(Project.open(tmp_path)) as project:
        usual, holiday = (allowed_lag(project.settings, project.queries.feeds(day(n))) for n in (-30, 11))
    assert (usual, holiday) == (5 + 2, 12 + 2)


def test_dates_before_cancellations_were_recorded_are_not_trained_on(tmp_path):
    start_project(tmp_path, purchases_csv(purchases(30)), *EVENTS)
    exits = [(who, day(offset)) for offset in range(-100, 0) for who in range(10)]
    load_text(tmp_path, csv("who,at", *exits), table="exits")
    churn(tmp_path, "add", "exits", "--id", "who", "--time", "at", "--cancellations")
    assert reach(tmp_path, DAY).first == day(-103)
