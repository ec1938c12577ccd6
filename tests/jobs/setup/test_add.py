import pytest

from churn_jobs.project import Project
from tests.support.commands import churn
from tests.support.projects_from_files import load_text, query_rows, start_project
from tests.support.raw_tables import DAY, EVENTS, csv, day, load_tables, purchases_csv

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
