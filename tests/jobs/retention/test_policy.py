"""The policy on eight customers, worked by hand, and then over several real nights."""

import datetime as dt
import hashlib
from dataclasses import replace
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from churn_jobs.errors import UsageError
from churn_jobs.retention.policy import decide, offer_of
from churn_jobs.score import score
from churn_jobs.settings import RetentionSettings, Settings
from churn_jobs.snapshot.scratch import Scratch
from churn_jobs.spark.offer import Offer
from churn_jobs.store.contacts import Spent
from tests.support.projects import put_table, put_tonight, read, reconfigure, tonight

CUSTOMERS = pd.DataFrame(
    {
        "customer_id": list("abcdefgh"),
        "churn_probability": [0.9, 0.8, 0.7, 0.7, 0.6, 0.5, 0.4, 0.1],
        "customer_value": [10, 100, 200, 200, np.nan, 40, 1000, 500],
    }
)
DAYS = [dt.date(2026, 1, day) for day in range(1, 6)]


def decided(*, cooling="", excluded="", salt="", spent=0, uplift=None, backfires="", **options):
    settings = RetentionSettings(**options)
    whole = Settings(name="test", data={"id": "id", "label": "left"}, retention=settings)
    offer, risk = replace(offer_of(whole, None), by_effect=bool(uplift)), CUSTOMERS.churn_probability
    uplift = pd.Series(uplift or [np.nan] * 8, dtype=float)
    merit = offer.merit(risk, uplift, CUSTOMERS.customer_value)
    scored = CUSTOMERS.assign(
        source_row=range(8),
        coattention_probability=0,
        focal_probability=0,
        uplift=uplift,
        backfires=CUSTOMERS.customer_id.isin(list(backfires)),
        merit=merit,
        expected_profit=offer.expected_profit(risk, uplift, CUSTOMERS.customer_value),
        is_candidate=(risk >= 0.5) | (offer.must_pay & (merit > 0)),
        contactable=~CUSTOMERS.customer_id.isin(list(excluded)),
    )
    with duckdb.connect() as database:
        scratch = Scratch(database)
        cooling = pa.table({"customer_id": pa.array(list(cooling), pa.string())})
        tables = scratch.table([pa.table(scored[::-1])]), scratch.table([cooling])
        decisions = decide(*tables, settings, offer, salt=salt, date=DAYS[0], spent=Spent(spent, spent))
        return decisions.arrow().to_pandas().sort_values(["priority", "customer_id"]).set_index("customer_id")


def statuses(decisions):
    return {status: "".join(rows.index) for status, rows in decisions.groupby("status")}


def test_by_default_the_list_stays_within_the_riskiest_fifth():
    assert statuses(decided()) == {"flagged": "ab", "over_budget": "cdef"}
    assert statuses(decided(cooling="a")) == {"cooldown": "a", "flagged": "b", "over_budget": "cdef"}


def test_within_a_budget_all_at_risk_are_flagged_and_ties_go_by_id():
    decisions = decided(max_contacts=100)
    assert statuses(decisions) == {"flagged": "abcdef"}
    assert decisions.priority.tolist() == [1, 2, 3, 4, 5, 6]


def test_profit_ranks_and_only_a_positive_one_flags():
    # probability x 0.5 x value - 10: a -5.5, b 30, c and d 60, e unknown, f exactly 0, g 190, h 15
    decisions = decided(customer_value="value", offer_cost=10, acceptance_rate=0.5)
    assert statuses(decisions) == {"flagged": "gcdbh", "unprofitable": "af", "no_value": "e"}
    assert decisions.expected_profit.tolist()[:5] == pytest.approx([190, 60, 60, 30, 15])


def test_the_excluded_and_the_cooling_use_none_of_the_budget():
    decisions = decided(max_contacts=2, excluded="ab", cooling="bc")
    assert statuses(decisions) == {"excluded": "ab", "cooldown": "c", "flagged": "de", "over_budget": "f"}
    assert statuses(decided(max_contacts=0)) == {"over_budget": "abcdef"}


def test_controls_are_those_who_would_have_been_contacted_and_use_no_budget():
    def held_out(salt):
        return "".join(name for name in "abcdef" if hashlib.md5(f"{salt}:{name}".encode()).digest()[0] < 128)

    salt = next(str(number) for number in range(1000) if held_out(number) == "be")
    decisions = decided(max_contacts=3, control_share=0.5, salt=salt)
    assert statuses(decisions) == {"flagged": "acd", "control": "b", "over_budget": "fe"}
    assert statuses(decided(max_contacts=4, control_share=0.5, salt=salt)) == {
        "flagged": "acdf",
        "control": "be",
    }


UPLIFT = [0.01, -0.2, 0.3, None, 0.1, None, 0.2, 0.05]


def test_by_effect_the_persuadable_come_first_and_nobody_is_driven_away():
    decisions = decided(uplift=UPLIFT, backfires="b", max_contacts=3)
    assert statuses(decisions) == {"flagged": "cge", "over_budget": "ha", "backfires": "b", "untested": "df"}
    assert statuses(decided(backfires="b", max_contacts=2))["flagged"] == "ac"  # nor when ranking by risk


def test_by_effect_profit_is_uplift_times_value_less_cost():
    decisions = decided(uplift=UPLIFT, customer_value="value", offer_cost=10, acceptance_rate=0.5)
    assert statuses(decisions) == {"flagged": "gch", "unprofitable": "ab", "no_value": "e", "untested": "df"}
    assert decisions.expected_profit.tolist()[:3] == pytest.approx([190, 50, 15])


def test_a_share_of_the_budget_explores_the_untested_first():
    explored = set()
    for salt in "1234":
        decisions = decided(uplift=UPLIFT, max_contacts=4, explore_share=0.25, salt=salt)
        flagged = statuses(decisions)["flagged"]
        assert flagged[:3] == "cge" and decisions.index[decisions.exploring].tolist() == [flagged[3]]
        assert decisions.priority.dropna().tolist() == [1, 2, 3, 4, 5, 6]
        explored.add(flagged[3])
    assert explored == {"d", "f"}
    options = {"uplift": UPLIFT, "max_contacts": 4, "explore_share": 0.25, "cooling": "df"}
    assert statuses(decided(**options))["flagged"] == "cgeb"
    assert statuses(decided(**options, backfires="b"))["flagged"] == "cgeh"


def test_what_a_period_has_spent_is_gone_and_priorities_go_on():
    decisions = decided(max_contacts=5, spent=3)
    assert statuses(decisions)["flagged"] == "ab" and decisions.priority.tolist()[:3] == [4, 5, 6]
    assert "flagged" not in statuses(decided(max_contacts=5, spent=7))


def having(project, day, status="flagged"):
    rows = read(
        project, f"SELECT * FROM churn_retention_flags WHERE score_date = '{day}' AND status = '{status}'"
    )
    return set(rows.customer_id)


@pytest.fixture
def cooling(project):
    """Gives the project with these settings, and with the same scores every night."""
    snapshot = """SELECT id, contract, region, tenure, complaints, charges, autopay, paperless, opted_out,
        date(last_login, (julianday(:score_date) - julianday('2026-01-01')) || ' days') AS last_login FROM tonight"""
    put_tonight(project, tonight().assign(opted_out=[None, "no", "2025-05-05"] * 200))
    return lambda **more: reconfigure(
        project, snapshot=snapshot, retention={"max_contacts": 10, "cooldown_days": 2, **more}
    )


def test_cooldown_ends_after_its_days_and_a_rerun_does_not_count_its_own_flags(cooling):
    project = cooling(do_not_contact="opted_out")
    list(score(project, DAYS[:2]))
    first, second = having(project, DAYS[0]), having(project, DAYS[1])
    assert len(first | second) == 20 and having(project, DAYS[1], "cooldown") == first
    list(score(project, DAYS[1:4]))
    assert having(project, DAYS[1]) == second and having(project, DAYS[2], "cooldown") == first | second
    assert having(project, DAYS[3]) == first
    opted_out = set(tonight().id[2::3])
    assert set() < having(project, DAYS[0], "excluded") <= opted_out and not (first | second) & opted_out


def test_flags_from_a_backfill_or_before_the_campaign_are_no_contacts(cooling):
    project = cooling(campaign_start=DAYS[2], control_share=0.3)
    list(score(project, DAYS[:1], backfill=True))
    list(score(project, DAYS[1:2]))
    assert (
        read(project, "SELECT * FROM churn_open_flags").empty
        and read(project, "SELECT * FROM churn_campaign").empty
    )
    list(score(project, [DAYS[2], DAYS[2], DAYS[3]]))
    assert having(project, DAYS[0]) == having(project, DAYS[1]) == having(project, DAYS[2])
    assert having(project, DAYS[0], "control") == having(project, DAYS[2], "control") != set()
    assert having(project, DAYS[3], "cooldown") == having(project, DAYS[2]) | having(
        project, DAYS[2], "control"
    )
    assert len(read(project, "SELECT * FROM churn_campaign WHERE arm = 'flagged'")) == 20


def test_a_weekly_budget_is_spent_once_a_week(cooling):
    open_flags, weekly = (
        "SELECT * FROM churn_open_flags ORDER BY priority",
        {"budget_period": "week", "cooldown_days": 0},
    )
    list(score(cooling(**weekly, max_contacts=6), DAYS[:1]))  # a Thursday
    project = cooling(**weekly)
    list(score(project, [DAYS[1], DAYS[1], DAYS[3]]))
    assert [len(having(project, day)) for day in (DAYS[0], DAYS[1], DAYS[3])] == [6, 4, 0]
    assert read(project, open_flags).priority.tolist() == list(range(1, 11))
    list(score(project, DAYS[4:]))
    assert set(read(project, open_flags).score_date.astype(str)) == {str(DAYS[4])}
    assert len(having(project, DAYS[4])) == 10


def test_a_list_that_was_replaced_still_counts_against_the_budget(cooling):
    project = cooling(budget_period="week", cooldown_days=0)
    list(score(project, DAYS[:2]))
    list(score(project, DAYS[:1], replace=True))
    list(score(project, DAYS[2:3]))
    assert having(project, DAYS[2]) == set()


def test_driving_away_a_customer_who_loses_money_is_no_gain():
    offer = Offer(cost=25, acceptance_rate=0, has_value=True, by_effect=True, explore_share=0)
    assert offer.merit(np.ones(2), np.array([-0.08, 0.1]), np.array([-2000, 400])).tolist() == [-25, 15]


def test_an_experiment_that_shows_nothing_cannot_price_an_offer():
    data, retention = {"id": "id", "label": "left", "treatment": "t"}, {"customer_value": 9, "offer_cost": 1}
    settings = Settings(name="test", data=data, retention=retention)
    with pytest.raises(UsageError, match="acceptance_rate"):
        offer_of(settings, SimpleNamespace(beats_risk=False, saved_share=None))
    assert offer_of(settings, SimpleNamespace(beats_risk=False, saved_share=-0.2)).tested_only


def test_real_contacts_take_the_place_of_flags(cooling):
    project = cooling()
    list(score(project, DAYS[:1]))
    reached, long_ago, *_ = sorted(having(project, DAYS[0]))
    calls = pd.DataFrame({"who": [reached, long_ago], "day": ["2026-01-01 09:30:00", "2025-12-30"]})
    put_table(project.settings.warehouse.url, "calls", calls)
    (project.folder / "sql/contacts.sql").write_text("SELECT who, day FROM calls")
    list(score(project, DAYS[1:2]))
    assert having(project, DAYS[1], "cooldown") == {reached} and long_ago in having(project, DAYS[1])


def test_replacing_an_earlier_date_keeps_who_was_really_contacted(cooling):
    project = cooling()
    list(score(project, DAYS[:2]))
    contacted = having(project, DAYS[0]) | having(project, DAYS[1])
    list(score(cooling(max_contacts=3), DAYS[:1], replace=True))
    list(score(project, DAYS[2:3]))
    assert len(having(project, DAYS[0])) == 3 and having(project, DAYS[2], "cooldown") == contacted
