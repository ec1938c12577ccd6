"""The spend query, on every engine, against cases worked by hand."""

from contextlib import closing

import pytest

from churn_jobs.project import Project
from churn_jobs.setup.unlabelled import default_value_days
from churn_jobs.sources.spend import window_days
from churn_models.data.frames import stack
from tests.support.commands import churn
from tests.support.projects_from_files import load_text, start_project
from tests.support.raw_tables import DAY, EVENTS, csv, day, purchases, purchases_csv

SUBSCRIPTIONS = ["--id", "who", "--start", "began", "--end", "ended", "--amount", "price"]


@pytest.fixture
def spend(tmp_path, monkeypatch):
    """For a window of 60 days from DAY, and from 30 days later, when only its first half has passed."""

    def by_customer(offset=0):
        monkeypatch.setenv("CHURN_DATA__VALUE_DAYS", "60")
        with closing(Project.open(tmp_path)) as project:
            rows = stack(list(project.warehouse.stream(project.queries.spend([DAY, day(30)])))).to_pylist()
        values = (list(row.values()) for row in rows)
        return {who: amounts for who, date, *amounts in values if str(date) == str(day(offset))}

    return by_customer


def test_events(tmp_path, any_url, spend):
    offsets = (-61, -60, -1, 0, 29, 30, 59, 60)
    rows = [("edges", offset, 2**number) for number, offset in enumerate(offsets)]
    rows += [("refunds", -5, 9.5), ("refunds", 3, -9.5), ("refunds", 40, 5), ("refunds", 40, -1)]
    rows += [("no amount", -5, None), ("lapsed", -31, 1), ("lapsed", 45, 1)]
    start_project(tmp_path, purchases_csv(rows), *EVENTS, url=any_url)
    assert spend() == {"edges": [6, 24, 96], "refunds": [9.5, -9.5, 4], "no amount": [0, 0, 0]}
    assert spend(30) == {"edges": [28, 96, None]}


def test_subscriptions(tmp_path, any_url, spend):
    rows = [
        ("stays", -400, None, 1),
        ("leaves", -10, 9, 1),
        ("renews that day", -20, 10, 1),
        ("renews that day", 10, None, 2),
        ("renews next day", -20, 9, 1),
        ("renews next day", 10, None, 2),
        ("comes back", -20, 4, 1),
        ("comes back", 50, None, 3),
        ("has two", -90, None, 1),
        ("has two", -10, 34, 2),
    ]
    lines = ((who, day(start), day(end), a_day * 30.44) for who, start, end, a_day in rows)
    start_project(tmp_path, csv("who,began,ended,price", *lines), *SUBSCRIPTIONS, url=any_url)
    expected = {
        "stays": [60, 30, 30],
        "leaves": [10, 10, 0],
        "renews that day": [20, 50, 60],
        "renews next day": [20, 50, 60],
        "comes back": [20, 5, 30],
        "has two": [80, 90, 40],
    }
    assert spend() == {who: pytest.approx(amounts) for who, amounts in expected.items()}

    load_text(tmp_path, csv("who,at", ("stays", day(39)), ("comes back", day(2))), table="left")
    churn(tmp_path, "add", "left", "--id", "who", "--time", "at", "--cancellations")
    expected |= {"stays": [60, 30, 10], "comes back": [20, 3, 30]}
    assert spend() == {who: pytest.approx(amounts) for who, amounts in expected.items()}


@pytest.mark.parametrize(("amount", "a_day"), [("price", 1), ("mrr", 12), ("MonthlyFee", 12)])
def test_an_amount_pays_for_the_period_in_its_name(tmp_path, spend, amount, a_day):
    rows = csv(f"who,began,ended,{amount}", ("stays", day(-400), None, 365.25), ("ends", day(-99), day(9), 1))
    start_project(tmp_path, rows, *SUBSCRIPTIONS[:-1], amount)
    file = tmp_path / "churn.toml"
    file.write_text(file.read_text().replace("[sources.t]\n", "[sources.t]\nterm_days = 365.25\n"))
    assert spend()["stays"][0] == pytest.approx(60 * a_day)


@pytest.mark.parametrize(("amount", "is_estimated"), [("price", False), ("mrr", True)])
def test_no_value_is_estimated_from_prices_for_terms_of_mixed_lengths(tmp_path, amount, is_estimated):
    terms = [30] * 10 + [360] * 3
    rows = [
        (who, day(at), day(at + term - 1), term)
        for who, term in enumerate(terms)
        for at in range(-720, 0, term)
    ]
    start_project(tmp_path, csv(f"who,began,ended,{amount}", *rows), *SUBSCRIPTIONS[:-1], amount)
    assert ("value_days" in (tmp_path / "churn.toml").read_text()) == is_estimated


def test_a_short_history_shortens_the_window():
    dates = [day(10 * number) for number in range(10)]
    assert [window_days(dates, 30, asked) for asked in (20, 100, 365)] == [20, 100, 100]


@pytest.mark.parametrize(
    ("horizon", "span", "days"),
    [(30, 364, 120), (30, 3000, 360), (90, 545, 180), (90, 280, 180), (365, 3000, 730)],
)
def test_the_default_window(horizon, span, days):
    assert default_value_days(horizon, span) == days


def test_init_sets_the_window_and_sql_prints_the_query(tmp_path):
    assert "expected in 120 days" in start_project(tmp_path, purchases_csv(purchases(20)), *EVENTS)
    assert Project.open(tmp_path).settings.data.value_days == 120
    assert "spend_after_horizon" in churn(tmp_path, "sql", "--date", DAY)
    assert "-- spend" not in churn(
        tmp_path, "sql", "--date", DAY, env={"CHURN_RETENTION__CUSTOMER_VALUE": "9"}
    )

    (tmp_path / "sql/training.sql").write_text("SELECT 1")
    assert "trains on its own sql/training.sql" in churn(tmp_path, "sql", "--date", DAY, status=2)


def test_without_an_amount_there_is_no_window(tmp_path):
    start_project(tmp_path, purchases_csv(purchases(20)), "--id=who", "--event-time=at")
    assert Project.open(tmp_path).settings.data.value_days is None
    output = churn(tmp_path, "retrain", env={"CHURN_DATA__VALUE_DAYS": "90"}, status=2)
    assert "needs amounts, and t has none" in output
