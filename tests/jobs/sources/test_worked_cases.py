"""The SQL for events and subscriptions, on every engine, against cases worked by hand."""

import datetime as dt

import pytest

from churn_jobs.project import Project
from tests.support.projects_from_files import load_text, query_rows, start_project

DAY = dt.date(2026, 3, 1)


def day(offset):
    return "" if offset is None else DAY + dt.timedelta(days=offset)


def events(*rows):
    return "who,at,paid\n" + "".join(
        f"{who},{day(offset)} {time},{paid}\n" for who, offset, time, paid in rows
    )


def subscriptions(*rows):
    lines = (f"{who},{day(start)},{day(end)},{price},{plan}\n" for who, start, end, price, plan in rows)
    return "who,began,ended,price,plan\n" + "".join(lines)


def by_customer(rows, column):
    return {row["who"]: row[column] for row in rows}


def assert_training_agrees(folder, horizon):
    """A training row is what scoring saw on that date, with the outcome that monitoring finds later."""
    training = query_rows(folder, "training", day(1000))
    newest = Project.open(folder).queries.label_reach(day(1000)).last
    dates = sorted({dt.date.fromisoformat(str(row["snapshot_date"])) for row in training})
    assert str(dates[-1] + dt.timedelta(days=horizon)) == str(newest)
    for date in dates[-3:]:
        rows = [row for row in training if str(row["snapshot_date"]) == str(date)]
        outcomes = by_customer(query_rows(folder, "outcomes", date), "churned")
        snapshot = query_rows(folder, "snapshot", date)
        assert rows == [pytest.approx(row | {"churned": outcomes[row["who"]]}) for row in snapshot]


PAST_EVENTS = [
    ("007", -100, "09:00", 1),
    ("007", -31, "09:00", 2),
    ("007", -30, "00:00", 4),
    ("007", -1, "10:00", 8),
    ("007", -1, "23:59", 16.5),
    ("7", -30, "12:00", ""),
    ("back", -2, "12:00", 1),
    ("lapsed", -31, "23:59", 1),
]
LATER_EVENTS = [
    ("007", 0, "00:00", 99),
    ("back", 29, "23:59", 99),
    ("7", 30, "00:00", 99),
    ("lapsed", 5, "12:00", 99),
    ("new", 0, "12:00", 99),
]


def test_events(tmp_path, any_url):
    options = ["--id", "who", "--event-time", "at", "--amount", "paid", "--horizon-days", "30"]
    start_project(tmp_path, events(*PAST_EVENTS), *options, url=any_url)
    before = query_rows(tmp_path, "snapshot", DAY)
    assert by_customer(before, "recency_days") == {"007": 1, "7": 30, "back": 2}
    expected = {
        "tenure_days": 100,
        "active_days": 4,
        "events_7d": 2,
        "events_30d": 3,
        "events_total": 5,
        "events_trend_30d": 2,
        "spend_30d": 28.5,
        "spend_90d": 30.5,
        "spend_trend_90d": 29.5,
        "spend_per_event": 6.3,
        "usual_gap_days": 33,
    }
    assert {name: before[0][name] for name in expected} == expected
    assert str(before[0]["snapshot_date"]) == str(DAY)

    load_text(tmp_path, events(*PAST_EVENTS, *LATER_EVENTS))
    same = [pytest.approx(row) for row in before]  # some engines sum in any order
    assert query_rows(tmp_path, "snapshot", DAY) == same, "later events changed a snapshot's features"
    assert by_customer(query_rows(tmp_path, "outcomes", DAY), "churned") == {"007": 0, "7": 1, "back": 0}
    assert max(str(row["day"]) for row in query_rows(tmp_path, "freshness", day(28))) == str(day(5))
    assert_training_agrees(tmp_path, 30)


SUBSCRIPTIONS = [
    ("stays", -400, None, 10, "basic"),
    ("leaves today", -50, 0, 10, "basic"),
    ("leaves last day", -50, 29, 10, "basic"),
    ("leaves later", -50, 30, 10, "basic"),
    ("left", -50, -1, 10, "basic"),
    ("renews", -20, 10, 10, "basic"),
    ("renews", 11, None, 99, "pro"),
    ("drops one", -90, None, 10, "basic"),
    ("drops one", -10, 5, 5, "extra"),
    ("came back", -300, -200, 30, "pro"),
    ("came back", -5, 3, 10, "basic"),
    ("came back", 20, None, 99, "pro"),
    ("joins", 0, None, 10, "basic"),
    ("joins last", 30, 900, 10, "basic"),
]
SUBSCRIPTION_OPTIONS = [
    "--id",
    "who",
    "--start",
    "began",
    "--end",
    "ended",
    "--amount",
    "price",
    "--feature",
    "plan",
]


def test_subscriptions(tmp_path, any_url):
    as_it_stood = [
        (who, start, end if end is not None and end < 0 else None, *rest)
        for who, start, end, *rest in SUBSCRIPTIONS
        if start < 0
    ]
    start_project(tmp_path, subscriptions(*as_it_stood), *SUBSCRIPTION_OPTIONS, url=any_url)
    before = query_rows(tmp_path, "snapshot", DAY)
    expected = {
        "plan": ("basic", "extra"),
        "current_amount": (10, 15),
        "amount_trend": (-10, 7.5),
        "tenure_days": (300, 90),
        "days_since_last_end": (200, None),
        "subscriptions_running": (1, 2),
        "ended_365d": (1, 0),
    }
    assert {name: (before[0][name], before[1][name]) for name in expected} == expected

    load_text(tmp_path, subscriptions(*SUBSCRIPTIONS))
    assert query_rows(tmp_path, "snapshot", DAY) == before, "later starts and ends changed the features"
    assert by_customer(query_rows(tmp_path, "outcomes", DAY), "churned") == {
        "stays": 0,
        "leaves today": 1,
        "leaves last day": 1,
        "leaves later": 0,
        "renews": 0,
        "drops one": 0,
        "came back": 1,
    }
    assert_training_agrees(tmp_path, 30)
