"""Scoring a date again never rewrites the past, nor forgets whom the team may have called."""

import datetime as dt

import pytest

from tests.support.commands import churn
from tests.support.projects import execute, put_tonight, read, reconfigure, tonight
from tests.support.weekly import END, change_last_snapshot, weeks_ago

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


def test_todays_data_cannot_replace_a_past_date(weekly):
    def past():
        return [
            read(weekly, f"SELECT * FROM {table}").to_csv()
            for table in ("churn_published", "churn_performance")
        ]

    before = past()
    change_last_snapshot(weekly, lambda rows: rows.drop(columns="snapshot_date"))
    assert "to use :score_date" in churn(
        weekly.folder, "score", "--date", weeks_ago(5), "--replace", status=2
    )
    assert past() == before


def test_nor_the_latest_date_once_it_is_old(project):
    churn(project.folder, "score", "--date", "2026-01-01")
    execute(project, "UPDATE churn_published SET published_at = '2026-01-01 02:00:00'")
    put_tonight(project, tonight().assign(complaints=lambda rows: rows.complaints + (rows.index < 50)))
    assert "to use :score_date" in churn(
        project.folder, "score", "--date", "2026-01-01", "--replace", status=2
    )


def test_a_past_date_that_is_replaced_keeps_realised_figures(weekly):
    realised = "SELECT score_date, model, auc FROM churn_performance ORDER BY 1, 2"
    before = read(weekly, realised)
    churn(weekly.folder, "score", "--date", weeks_ago(5), "--replace")
    assert len(before) and read(weekly, realised).round(6).equals(before.round(6))


def test_data_newer_than_the_score_date_is_not_fresh(project):
    churn(project.folder, "score", "--date", "2025-12-30")  # with nothing to date it, the given date stands
    (project.folder / "sql/freshness.sql").write_text("SELECT '2026-01-01'")
    assert "newer than the score date" in churn(project.folder, "score", "--date", "2025-12-31", status=3)

    (project.folder / "sql/freshness.sql").unlink()
    reconfigure(project, data={"date": "day", "horizon_days": 30})
    put_tonight(project, tonight().assign(day="2026-01-01"))
    assert "[fresh]" in churn(project.folder, "score", "--date", "2025-12-31", status=3)
    churn(project.folder, "score", "--date", "2026-01-01")


def test_a_list_that_changes_keeps_the_cooldowns_and_the_campaign_of_the_first(weekly):
    first, entered = having(weekly, END, "flagged", "control"), entrants(weekly)
    churn(weekly.folder, "score", "--date", END)
    assert having(weekly, END, "flagged", "control") == first and entrants(weekly) == entered

    gone = sorted(first & entered)[:30]
    ids = ", ".join(map(repr, gone))
    execute(
        weekly,
        f"UPDATE subscribers SET annual_value = 1 WHERE snapshot_date = '{END}' AND customer_id IN ({ids})",
    )
    assert "of this date's earlier list are no longer on it" in churn(weekly.folder, "score", "--date", END)
    second = having(weekly, END, "flagged", "control")
    assert not second & set(gone) and entrants(weekly) >= entered
    assert "earlier list" not in churn(weekly.folder, "score", "--date", END)
    assert having(weekly, END, "flagged", "control") == second

    execute(weekly, f"UPDATE subscribers SET annual_value = 12 * monthly_fee WHERE snapshot_date = '{END}'")
    score_next_week(weekly)
    assert having(weekly, NEXT, "cooldown") >= first | second


def test_a_withdrawn_date_keeps_its_contacts_unless_there_were_none(weekly):
    first, entered = having(weekly, END, "flagged", "control"), entrants(weekly)
    churn(weekly.folder, "unpublish", END, "--yes")
    assert entrants(weekly) == entered
    score_next_week(weekly)
    assert having(weekly, NEXT, "cooldown") >= first

    churn(weekly.folder, "unpublish", NEXT, "--yes", "--uncontacted")
    assert read(weekly, f"SELECT * FROM churn_campaign WHERE entered_on = '{NEXT}'").empty
    assert read(weekly, f"SELECT * FROM churn_replaced_flags WHERE flagged_on = '{NEXT}'").empty
