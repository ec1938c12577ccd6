from contextlib import closing

import pytest
import sqlalchemy as sa

from churn_jobs.project import Project
from tests.support.commands import churn
from tests.support.projects_from_files import load_text, query_rows, start_project
from tests.support.raw_tables import DAY, EVENTS, csv, day, load_tables, purchases_csv
from tests.support.warehouses import run

ORDERS = purchases_csv([(1, -3, 5), (2, -2, 5)])


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("peple --id who", 2, "Did you mean 'people'?"),
        ("people --id who", 2, "only the columns that you name with --column"),
        ("people --id who --column who", 2, "cannot be the id"),
        ("people --id who --time name", 2, "--time: 'name' holds neither dates"),
        ("people --id who --end seen", 2, "--end needs --start"),
        ("people --id who --column age --cancellations", 2, "--cancellations needs --time"),
        ("people --id who --column age --join t", 2, "as TABLE:COL"),
        ("people --id who --column age --join t:name=who", 2, "one holds numbers and the other text"),
        ("people --id who --column age --where nonsense", 2, "no such column"),
        ("people --id who --column age --where age>99", 3, "No row of people passes --where"),
        ("people --id name --column age", 3, "'name' holds text, but the project's ids are like 1"),
        ("people --id age --column name", 3, "nothing says which is meant"),
        ("t --id who --time at", 2, "There is already a source t"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(tmp_path, options, status, message):
    start_project(tmp_path, ORDERS, *EVENTS)
    load_text(tmp_path, csv("who,name,age,seen", (1, "Ann", 40, DAY), (2, "Bo", 40, DAY)), table="people")
    before = (tmp_path / "churn.toml").read_text()
    assert message in churn(tmp_path, "add", *options.split(), status=status)
    assert (tmp_path / "churn.toml").read_text() == before


def test_a_project_with_no_dates_takes_no_sources(tmp_path):
    start_project(tmp_path, "id,gone\n1,1\n2,0\n", "--id", "id", "--label", "gone")
    assert "have no date" in churn(tmp_path, "add", "t", "--id", "id", "--column", "gone", status=2)


@pytest.mark.not_on("bigquery", reason="the emulator refuses a space in a table's name")
def test_awkward_names_and_values_stay_text(tmp_path, any_url):
    level, name = "it's 100% \\ :as_of", "order {0} %s"
    lines = csv(f"select,at,{name}", *[(1, day(-1), level)] * 6, *[(1, day(-5), "日本")] * 18)
    load_tables(tmp_path, any_url, t=ORDERS, **{"group by": lines})
    churn(tmp_path, "init", "--url", any_url, "--table", "t", *EVENTS)
    churn(tmp_path, "add", "group by", "--id", "select", "--time", "at", "--where", "'a%' <> ':b' -- always")
    with_rows = query_rows(tmp_path, "snapshot", DAY)[0]
    assert with_rows["group_by_order_0_s_last"] == level
    assert with_rows["group_by_order_0_s_it_s_100_as_of_share"] == 0.25


def test_a_select_reaches_the_customer_and_looks_up_columns(tmp_path, any_url):
    load_tables(
        tmp_path,
        any_url,
        t=ORDERS,
        scans=csv(
            "card,item,at,cost",
            *[("x", 7, day(-1), 2)] * 15,
            *[("x", 8, day(-2), 1)] * 5,
            ("y", 7, day(-1), 9),
        ),
        cards=csv("code,who", ("x", 1), ("y", 2)),
        items=csv("item,aisle", (7, "food"), (7, "food"), (8, "toys")),
    )
    churn(tmp_path, "init", "--url", any_url, "--table", "t", *EVENTS)
    options = "--name scans --id who --time at --amount cost --join cards:card=code --join items:item --column aisle"
    churn(tmp_path, "add", "SELECT * FROM scans WHERE cost < 9;", *options.split())
    first, second = query_rows(tmp_path, "snapshot", DAY)
    assert (first["scans_spend_30d"], first["scans_aisle_food_share"], first["scans_aisle_last"]) == (
        35,
        0.75,
        "food",
    )
    assert (second["scans_spend_30d"], second["scans_recency_days"]) == (0, None)
    assert all(feature.description for feature in Project.open(tmp_path).queries.features().values())


def test_versions_give_the_value_that_held_on_the_day(tmp_path, any_url):
    versions = [
        (1, day(-9), day(-2), "tin"),
        (1, day(-2), day(0), "gold"),
        (1, day(0), None, "lead"),
        (2, day(-9), day(-5), "tin"),
    ]
    load_tables(tmp_path, any_url, t=ORDERS, tiers=csv("who,since,until,tier", *versions))
    churn(tmp_path, "init", "--url", any_url, "--table", "t", *EVENTS)
    churn(
        tmp_path,
        "add",
        *["tiers", "--id", "who", "--valid-from", "since", "--valid-to", "until", "--column", "tier"],
    )
    assert [row["tier"] for row in query_rows(tmp_path, "snapshot", DAY)] == ["gold", None]
    assert [row["tier"] for row in query_rows(tmp_path, "snapshot", day(-2))] == ["tin"]


def test_a_flag_that_is_set_when_a_subscription_ends_is_refused(tmp_path):
    rows = [(n, day(-99), day(-n) if n % 2 else None, n % 2) for n in range(60)]
    load_text(tmp_path, csv("who,began,ended,flag", *rows))
    options = "--table t --id who --start began --end ended --column flag"
    assert "'flag' tells whether a subscription has an end" in churn(
        tmp_path, "init", *options.split(), status=3
    )


def test_a_view_is_a_source_and_ids_that_look_alike_stay_apart(tmp_path, any_url):
    load_tables(tmp_path, any_url, t=purchases_csv([(n, -n, 1) for n in range(1, 6)]))
    ids = ["a", "A", "a ", "x" * 238 + "1", "x" * 238 + "2"]
    named = " ".join(f"WHEN {number} THEN '{text}'" for number, text in enumerate(ids, 1))
    schema = f"{sa.make_url(any_url).database}." * any_url.startswith("bigquery")
    run(any_url, f"CREATE VIEW {schema}v AS SELECT CASE who {named} END AS name, t.* FROM {schema}t")
    churn(tmp_path, "init", "--url", any_url, "--table", "v", "--id", "name", *EVENTS[2:])
    recency = {row["name"]: row["recency_days"] for row in query_rows(tmp_path, "snapshot", DAY)}
    assert recency == {text: number for number, text in enumerate(ids, 1)}


def test_mariadb_refuses_ids_that_it_cannot_tell_apart(tmp_path, new_url):
    url, message = new_url("mariadb"), "'who' in t holds text of over 239 characters"
    start_project(tmp_path, purchases_csv([("a", -1, 5)]), *EVENTS, url=url)
    load_tables(tmp_path, url, t=purchases_csv([("x" * 240 + end, -1, 5) for end in "ab"]))
    assert message in churn(tmp_path, "retrain", status=3)
    assert message in churn(tmp_path, "init", "--force", "--url", url, "--table", "t", *EVENTS, status=3)


def features_of(folder):
    with closing(Project.open(folder)) as project:
        return project.queries.features()


def test_a_time_that_is_rewritten_is_not_used(tmp_path):
    rows = [(who, day(-9), 5, day(-1), day(-2)) for who in range(9)]
    output = start_project(tmp_path, csv("who,at,paid,updated_at,LastLogin", *rows), *EVENTS)
    assert "Not used unless named with --column: updated_at, LastLogin" in output
    assert not [name for name in features_of(tmp_path) if "updated" in name or "login" in name]


def test_a_column_that_is_looked_up_is_guarded_like_any_overwritten_one(tmp_path):
    load_text(tmp_path, csv("who,stars", (1, 3), (2, 0)), table="people")
    start_project(tmp_path, ORDERS, *EVENTS, "--join", "people:who", "--column", "stars")
    guarded = {name for name, feature in features_of(tmp_path).items() if feature.is_overwritable}
    assert guarded == {"stars_30d", "stars_90d", "stars_mean", "stars_change", "stars_last"}


def test_an_own_feature_cannot_take_the_name_of_a_generated_one(tmp_path):
    start_project(tmp_path, ORDERS, *EVENTS)
    with (tmp_path / "churn.toml").open("a") as settings:
        settings.write('\n[sources.t.features.spend_30d]\nsql = "SUM(paid)"\n')
    assert "already gives a feature 'spend_30d'" in churn(tmp_path, "sql", "snapshot", status=2)
