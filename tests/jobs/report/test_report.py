import re

import pytest

from churn_jobs.report import write_report
from churn_jobs.report.facts import read_facts
from churn_jobs.report.formats import compact
from churn_jobs.report.plot import Axis
from churn_jobs.report.reasons import common_reasons
from tests.support.commands import churn
from tests.support.projects import execute

HOSTILE = "</title><script>alert(1)</script><img src=x>\"'{{7*7}}&lt;"


def words(path):
    return " ".join(re.sub(r"<[^>]*>", " ", path.read_text("utf-8")).split())


def test_every_engine_gives_the_figures_worked_by_hand(filled, any_url):
    project = filled("Contract", any_url, currency="€")
    facts, text = read_facts(project), words(write_report(project))
    assert facts.profit_curve == [
        (0, 0),
        (10, pytest.approx(350)),
        (40, pytest.approx(500)),
        (100, pytest.approx(50)),
    ]
    assert {part.tier: (part.number, part.customers) for part in facts.histogram} == {
        "critical": (pytest.approx(180, abs=1), 10),
        "high": (pytest.approx(60, abs=1), 30),
        "low": (pytest.approx(10, abs=1), 60),
    }
    for sentence in (
        "About 21 of 100 customers are expected to churn within 30 days.",
        "Churn means: left = true within 30 days",
        "Expected to churn 21 +50.0% since 28 Feb 2026",
        "Value at risk €2.1k",
        "To contact 10",
        "1 Last bought 9 days ago 90% €100 2 Contract",
        "Contract 99 customers, 20% risk €1.98k",
        "do not prove a cause. Contract 100%",
        "keeps 40% of those who would churn, as it did before",
        "Best one-column rule 0.760",
        "1.50 points , with a 95% interval from 1.00 to 2.00",
        "peaks at €500 with 40 contacts",
        "The campaign kept about 90 customers.",
        "95% interval from 2.0 to 18.0",
        "1 of 2 data checks passed",
        "are due and not published",
    ):
        assert sentence in text


def test_customers_who_have_left_are_not_expected_to(filled):
    project = filled()
    execute(project, "UPDATE churn_scores SET already_churned = TRUE WHERE risk_tier = 'high'")
    text = words(write_report(project))
    assert "of 70 customers are expected to churn." in text
    assert "Another 30 customers have churned already." in text


@pytest.mark.parametrize("text", [None, "Contract"])
def test_the_managers_page_has_no_settings_or_logs(filled, text):
    page, rest = words(write_report(filled(text))).split("Model health and operations")
    for word in ("churn.toml", "AUC", "Job", "checks"):
        assert word in rest
        assert word not in page


def test_a_weeks_budget_counts_the_whole_week(filled):
    project = filled("Contract", budget_period="week", max_contacts=20)
    execute(project, "INSERT INTO churn_published (score_date) VALUES ('2026-03-30')")
    execute(project, "UPDATE churn_published SET live = TRUE")
    execute(
        project, "UPDATE churn_tier_totals SET score_date = '2026-03-30', flagged = 7 WHERE customers = 80"
    )
    assert "To contact this week 17" in words(write_report(project))


def test_no_customer_and_no_rare_value_is_named(filled):
    html = write_report(filled("Contract")).read_text("utf-8")
    assert "The most common reasons" in html
    assert "PRIVATE" not in html


def test_sentences_that_differ_only_in_numbers_are_one_reason():
    assert common_reasons(
        [
            (["1 ticket in 90 days (typical: 0)", "Plan: Basic", None], 9),
            (["2 tickets in 30 days", "3 tickets in 90 days (typical: 0)", "Plan: Basic"], 4),
            (["Last bought 1,021 days ago, usually every 8", "Plan: Gold", None], 5),
            (["Last bought 30 days ago", None, None], 2),
            (["Last bought 1 day ago", None, None], 4),
            ([None, None, None], 50),
        ]
    ) == [
        ("1 ticket in 90 days (typical: 0)", 13, True),
        ("Plan: Basic", 13, False),
        ("Last bought 30 days ago", 11, True),
    ]


def test_sections_without_data_say_what_they_wait_for(filled):
    text = words(write_report(filled()))
    assert "A trend appears once two dates are published." in text
    assert "needs customer_value, offer_cost and acceptance_rate" in text
    assert "hold out a control group" in text
    assert not re.search(r"\b(None|nan|Value at risk)\b", text)


def test_the_command_writes_where_it_is_told(filled, tmp_path):
    folder = filled().folder
    assert f"Wrote {tmp_path / 'march.html'}" in churn(folder, "report", "--output", tmp_path / "march.html")
    assert "There is no folder" in churn(folder, "report", "--output", tmp_path / "no/r.html", status=2)


def test_before_the_first_night_it_says_to_score(filled):
    assert "Run `churn score`" in churn(filled(published=False).folder, "report", status=2)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([], "0 0.2 0.4 0.6 0.8 1"),
        ([-7, 12], "-10 -5 0 5 10 15"),
        ([999_900], "0 200k 400k 600k 800k 1M"),
        ([-3], "-3 -2 -1 0"),
    ],
)
def test_axes_end_on_round_numbers(values, labels):
    assert [label for _, label in Axis.covering(values, compact).ticks] == labels.split()


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("text", [HOSTILE, "W" * 100], ids=["markup", "long"])
def test_in_a_browser_it_fits_fetches_nothing_and_keeps_text_as_text(filled, browser, width, text):
    address, events = write_report(filled(text)).as_uri(), []
    with browser.new_context(viewport={"width": width, "height": 800}, offline=True) as context:
        page = context.new_page()
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))  # such as a malformed SVG attribute
        page.goto(address)
        assert events == [address]
        assert page.locator("script, img, a").count() == 0
        assert text in page.title()
        for place in ("header", "#list", "#rule", "#qini", "#reasons", "#segments", "#drift", "#runs"):
            assert text[:55].lower() in page.inner_text(place).lower()
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for section in ("risk", "trend", "profit", "gains", "calibration", "qini"):
            card = page.locator(f"#{section}").bounding_box()
            marks = page.locator(f"#{section} .plot :is(rect, polyline)").all()
            assert max(mark.bounding_box()["height"] for mark in marks) > 10
            for mark in marks + page.locator(f"#{section} .plot text").all():
                box = mark.bounding_box()
                assert card["x"] <= box["x"] <= box["x"] + box["width"] <= card["x"] + card["width"]
