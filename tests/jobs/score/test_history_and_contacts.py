"""Scoring a date again never rewrites the past, nor forgets whom the team may have called."""

import datetime as dt

import pytest

from tests.support.commands import churn
from tests.support.demos import END, change_last_snapshot, weeks_ago
from tests.support.projects import execute, put_tonight, read, reconfigure, tonight

pytestmark = pytest.mark.slow

NEXT = END + dt.timedelta(7)


def having(project, day, *statuses):
    rows = read(project, f"SELECT * FROM churn_retention_flags WHERE score_date = '{day}'")
    return set(rows[rows.status.isin(statuses)].customer_id)


def entrants(project):
    return set(read(project, f"SELECT * FROM churn_campaign WHERE entered_on = '{END}'").customer_id)


def score_next_week(project):
    change_last_snapshot(project, lambda rows: rows.assign(snapshot_date=str(NEXT)))
    churn(project.folder, "score", "--date", NEXT)


def test_todays_data_cannot_replace_a_past_date(demo):
    def past():
        return [
            read(demo, f"SELECT * FROM {table}").to_csv()
            for table in ("churn_published", "churn_performance")
        ]

    before = past()
    change_last_snapshot(demo, lambda rows: rows.drop(columns="snapshot_date"))
    assert "to use :score_date" in churn(demo.folder, "score", "--date", weeks_ago(5), "--replace", status=2)
    assert past() == before


def test_nor_the_latest_date_once_it_is_old(project):
    churn(project.folder, "score", "--date", "2026-01-01")
    execute(project, "UPDATE churn_published SET published_at = '2026-01-01 02:00:00'")
    put_tonight(project, tonight().assign(complaints=lambda rows: rows.complaints + (rows.index < 50)))
    assert "to use :score_date" in churn(
        project.folder, "score", "--date", "2026-01-01", "--replace", status=2
    )


def test_a_past_date_that_is_replaced_keeps_realised_figures(demo):
    realised = "SELECT score_date, model, auc FROM churn_performance ORDER BY 1, 2"
    before = read(demo, realised)
    churn(demo.folder, "score", "--date", weeks_ago(5), "--replace")
    assert len(before) and read(demo, realised).round(6).equals(before.round(6))


def test_data_newer_than_the_score_date_is_not_fresh(project):
    churn(project.folder, "score", "--date", "2025-12-30")  # with nothing to date it, the given date stands
    (project.folder / "sql/freshness.sql").write_text("SELECT '2026-01-01'")
    assert "newer than the score date" in churn(project.folder, "score", "--date", "2025-12-31", status=3)

    (project.folder / "sql/freshness.sql").unlink()
    reconfigure(project, data={"date": "day", "horizon_days": 30})
    put_tonight(project, tonight().assign(day="2026-01-01"))
    assert "[fresh]" in churn(project.folder, "score", "--date", "2025-12-31", status=3)
    churn(project.folder, "score", "--date", "2026-01-01")


def test_a_list_that_changes_keeps_the_cooldowns_and_the_campaign_of_the_first(demo):
    first, entered = having(demo, END, "flagged", "control"), entrants(demo)
    churn(demo.folder, "score", "--date", END)
    assert having(demo, END, "flagged", "control") == first and entrants(demo) == entered

    gone = sorted(first & entered)[:30]
    ids = ", ".join(map(repr, gone))
    execute(
        demo,
        f"UPDATE demo_subscribers SET annual_value = 1 WHERE snapshot_date = '{END}' AND customer_id IN ({ids})",
    )
    assert "of this date's earlier list are no longer on it" in churn(demo.folder, "score", "--date", END)
    second = having(demo, END, "flagged", "control")
    assert not second & set(gone) and entrants(demo) >= entered
    assert "earlier list" not in churn(demo.folder, "score", "--date", END)
    assert having(demo, END, "flagged", "control") == second

    execute(
        demo, f"UPDATE demo_subscribers SET annual_value = 12 * monthly_fee WHERE snapshot_date = '{END}'"
    )
    score_next_week(demo)
    assert having(demo, NEXT, "cooldown") >= first | second


def test_a_withdrawn_date_keeps_its_contacts_unless_there_were_none(demo):
    first, entered = having(demo, END, "flagged", "control"), entrants(demo)
    churn(demo.folder, "unpublish", END, "--yes")
    assert entrants(demo) == entered
    score_next_week(demo)
    assert having(demo, NEXT, "cooldown") >= first

    churn(demo.folder, "unpublish", NEXT, "--yes", "--uncontacted")
    assert read(demo, f"SELECT * FROM churn_campaign WHERE entered_on = '{NEXT}'").empty
    assert read(demo, f"SELECT * FROM churn_replaced_flags WHERE flagged_on = '{NEXT}'").empty
