import csv
import datetime as dt
import json
import zipfile
from contextlib import closing

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from churn_jobs.export import files
from churn_jobs.project import Project
from churn_jobs.retrain.history import read_history
from churn_jobs.store.records import Flag, Night, Score
from churn_jobs.store.schema import create_tables
from tests.support.commands import churn
from tests.support.projects import execute, put_table, subscribers, write_project
from tests.support.projects_from_files import query_rows
from tests.support.raw_tables import DAY, EVENTS, day, load_tables, purchases, purchases_csv

MONDAY, TUESDAY = dt.date(2026, 3, 2), dt.date(2026, 3, 3)
TEXTS = [
    "=1+1",
    "+44 20 7946 0000",
    "@x",
    " -2",
    "007",
    "Zoë 山田",
    'a,"b"\nc',
    "<r>&</r>",
    "http://a.example",
]
IDS = [f"{number:03}" for number in range(len(TEXTS))]


def publish(project, date, statuses, first=1, opted_out=(), id_type="text"):
    """`statuses` are by id, in the order of priority."""
    create_tables(project.warehouse, project.settings.name, id_type)
    with project.store.contacts.database.transaction() as transaction:
        transaction.insert(Night(score_date=date, live=True))
        for priority, (who, status) in enumerate(statuses.items(), first):
            key = {"score_date": date, "customer_id": who, "churn_probability": 0.25}
            scored = {"expected_profit": -1.5, "segments": json.dumps({"plan": "Pro"})}
            transaction.insert(Score(**key, **scored, contactable=who not in opted_out))
            transaction.insert(Flag(**key, status=status, priority=priority, why_1="Last bought 9 days ago"))
    project.close()


def exported(folder, name="list.csv"):
    churn(folder, "export", "--output", folder / name)
    return read(folder / name)


def read(path):
    if path.suffix == ".xlsx":
        header, *rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    else:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
    return pd.DataFrame(rows, columns=header)


def listed_project(folder, url, **retention):
    people = pd.DataFrame(
        {"id": [*IDS, "control"], "Full name": [*TEXTS, "Left alone"], "priority": 447946000000}
    )
    put_table(url, "tonight", people)
    project = write_project(folder, url, retention={"pass_through": ["Full name", "priority"], **retention})
    publish(project, MONDAY, {**dict.fromkeys(IDS[::-1], "flagged"), "control": "control", "x": "cooldown"})
    return project


@pytest.fixture
def listed(tmp_path, new_url):
    return listed_project(tmp_path, new_url("sqlite"))


def test_the_list_is_in_order_and_its_text_stays_text(tmp_path, any_url):
    listed_project(tmp_path, any_url)
    text, book = exported(tmp_path), exported(tmp_path, "list.xlsx")
    assert list(text)[:6] == ["priority", "customer_id", "Full name", "your_priority", "plan", "why_1"]
    assert list(book) == list(text)
    assert list(book.customer_id) == list(text.customer_id) == IDS[::-1]
    assert list(book["Full name"])[::-1] == TEXTS
    assert list(text["Full name"])[::-1] == [*(f"'{one}" for one in TEXTS[:4]), *TEXTS[4:]]
    same = {"your_priority": "447946000000", "why_1": "Last bought 9 days ago", "score_date": "2026-03-02"}
    assert dict(book.iloc[0]).items() >= (same | {"priority": 1, "expected_profit": -1.5}).items()
    assert dict(text.iloc[0]).items() >= (same | {"priority": "1", "expected_profit": "-1.5"}).items()
    assert (tmp_path / "list.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    sheet = zipfile.ZipFile(tmp_path / "list.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet


@pytest.mark.parametrize(("period", "expected"), [("night", ["new"]), ("week", [*IDS[:2:-1], "new"])])
def test_a_period_gives_its_whole_list_less_those_now_left_alone(tmp_path, new_url, period, expected):
    project = listed_project(tmp_path, new_url("sqlite"), budget_period=period, max_contacts=20)
    statuses = {"new": "flagged", **dict.fromkeys(IDS[1:], "cooldown"), "002": "control"}
    publish(project, TUESDAY, statuses, first=10, opted_out=["001"])
    assert list(exported(tmp_path).customer_id) == expected


@pytest.mark.parametrize("name", ["list.csv", "list.xlsx"])
def test_an_empty_list_has_its_header(listed, name):
    publish(listed, TUESDAY, {"000": "over_budget"})
    rows = exported(listed.folder, name)
    assert rows.empty
    assert {"customer_id", "Full name", "why_3"} <= set(rows)


def test_mistakes_are_explained_and_leave_the_earlier_file(listed, monkeypatch):
    folder = listed.folder / "out"
    assert "There is no folder" in churn(listed.folder, "export", "--output", folder / "a.csv", status=2)
    folder.mkdir()
    (folder / "a.xlsx").write_text("earlier")
    assert ".csv or .xlsx" in churn(listed.folder, "export", "--output", folder / "a.xls", status=2)
    execute(listed, f"""UPDATE tonight SET "Full name" = '{"x" * 40_000}' WHERE id = '000'""")
    assert "32,767 characters" in churn(listed.folder, "export", "--output", folder / "a.xlsx", status=3)
    monkeypatch.setattr(files, "EXCEL_ROWS", len(IDS))
    assert "Export it as .csv" in churn(listed.folder, "export", "--output", folder / "a.xlsx", status=2)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a.xlsx": "earlier"}
    execute(listed, "DELETE FROM churn_published")
    assert "Run `churn score`" in churn(listed.folder, "export", status=2)


def test_forget_takes_the_customer_off_the_list_in_the_project(listed):
    churn(listed.folder, "export")
    before = read(listed.folder / "contact-list.csv")
    churn(listed.folder, "forget", "005")
    assert "Zoë".encode() not in (listed.folder / "contact-list.csv").read_bytes()
    kept = before[before.customer_id != "005"].reset_index(drop=True)
    assert read(listed.folder / "contact-list.csv").equals(kept)
    assert exported(listed.folder).equals(kept)


def test_forget_names_a_list_that_a_spreadsheet_has_changed(listed):
    (listed.folder / "contact-list.csv").write_text("priority;customer_id\n1;5\n")
    assert "may still hold the customer" in churn(listed.folder, "forget", "005")


@pytest.mark.parametrize("by_command", [False, True])
def test_a_column_of_the_users_sql_is_no_feature(tmp_path, new_url, by_command):
    put_table(url := new_url("sqlite"), "history", subscribers(200))
    write_project(tmp_path, url, retention={"pass_through": [] if by_command else ["Region"]})
    if by_command:
        churn(tmp_path, "add", "history", "--id", "id", "--pass-through", "Region")
    with closing(Project.open(tmp_path)) as project:
        create_tables(project.warehouse, "shop", "text")
        features = read_history(project, DAY, lambda *_: None).features.column_names
    assert "contract" in features
    assert "region" not in features


@pytest.mark.parametrize(("section", "key"), [("retention", "pass_through"), ("monitoring", "segments")])
def test_a_missing_column_is_found_before_training(tmp_path, new_url, section, key):
    url = new_url("sqlite")
    put_table(url, "history", subscribers(20))
    put_table(url, "tonight", subscribers(20).drop(columns="region"))
    write_project(tmp_path, url, **{section: {key: ["region"]}})
    output = churn(tmp_path, "retrain", status=2)
    assert f"{section}.{key} names 'region', but sql/snapshot.sql returns no such column" in output
    assert "Reading the history" not in output


def test_raw_tables_give_pass_through_columns_with_no_sql(tmp_path, any_url):
    tables = {
        "t": purchases_csv(purchases(5, first=-60)),
        "people": "who,name,phone,plan,email\n1,Ann,007,Pro,a@x\n2,Bo,,Basic,b@x\n",
        "visits": f"who,at,owner\n1,{day(-9)},Cy\n1,{day(-1)},Di\n1,{day(-5)},Ed\n",
    }
    load_tables(tmp_path, any_url, **tables)
    churn(tmp_path, "init", "--url", any_url, "--table", "t", *EVENTS)
    churn(tmp_path, "add", *["people", "--id", "who", "--column", "plan", "--column", "email"])
    churn(tmp_path, "add", *["people", "--id", "who", "--pass-through", "name", "--pass-through", "phone"])
    assert "nothing says which" in churn(
        tmp_path, "add", *["visits", "--id", "who", "--pass-through", "owner"], status=3
    )
    churn(tmp_path, "add", *["visits", "--id", "who", "--time", "at", "--pass-through", "owner"])
    with (tmp_path / "churn.toml").open("a") as file:
        file.write('[retention]\npass_through = ["email"]\n')

    columns = " ".join(query_rows(tmp_path, "snapshot", DAY)[0])
    assert "plan" in columns
    assert [name for name in ("name", "phone", "visits", "email") if name in columns] == []
    publish(Project.open(tmp_path), DAY, dict.fromkeys([2, 3, 1], "flagged"), id_type="integer")
    assert exported(tmp_path).iloc[:, 1:6].to_numpy().tolist() == [
        ["2", "b@x", "Bo", "", ""],
        ["3", "", "", "", ""],
        ["1", "a@x", "Ann", "007", "Di"],
    ]
