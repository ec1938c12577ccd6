"""Sources joined to the rows of a project's own SQL."""

from tests.support.commands import churn
from tests.support.projects_from_files import load_text, query_rows, start_project
from tests.support.raw_tables import DAY, csv, day

ROWS = csv("who,day,plan,gone", ("a", day(-7), "pro", 0), ("a", day(0), "pro", 1), ("b", day(0), "basic", 0))
TICKETS = csv("client,at", ("a", day(-8)), ("a", day(-7)), ("a", day(-1)), ("a", day(0)), ("c", day(-1)))
DATED = ["--id", "who", "--label", "gone", "--date", "day"]


def test_each_row_sees_the_events_before_its_own_date(tmp_path, any_url):
    start_project(tmp_path, ROWS, *DATED, url=any_url)
    load_text(tmp_path, TICKETS, table="tickets")
    load_text(tmp_path, csv("who,plan", ("a", "old")), table="accounts")
    churn(tmp_path, "add", "tickets", "--id", "client", "--time", "at")
    churn(tmp_path, "add", "accounts", "--id", "who", "--column", "plan")

    def seen(rows):
        names = ("who", "plan", "accounts_plan", "tickets_events_total", "tickets_recency_days")
        return [tuple(row[name] for name in names) for row in rows]

    tonight = [("a", "pro", "old", 3, 1), ("b", "basic", None, 0, None)]
    assert seen(query_rows(tmp_path, "snapshot", day(2))) == tonight
    assert seen(query_rows(tmp_path, "training", DAY)) == [("a", "pro", "old", 1, 1), *tonight]
    printed = churn(tmp_path, "sql", "--date", DAY)
    assert str(DAY) in printed
    assert ":score_date" not in printed
