"""Adding, changing or deleting anything dated on or after a day changes no feature on that day."""

import re
from contextlib import closing

import numpy as np
import pytest

from churn_jobs.project import Project
from tests.support.commands import churn
from tests.support.projects_from_files import query_rows
from tests.support.raw_tables import DAY, csv, day, load_tables
from tests.support.warehouses import run

CUSTOMERS = 25
SOURCES = [
    "subscriptions --id who --start began --end ended --amount price --column plan",
    "orders --id who --time at --amount paid --join products:product_id --column department",
    "logins --id who --time at --join subscriptions:subscription_id",
    "tickets --id who --time at",
    "tiers --id who --valid-from since --valid-to until --column tier",
]
OWN = """
[sources.orders.features.large_orders]
sql = "SUM(CASE WHEN paid > 20 AND department = 'food' AND days_ago <= 60 THEN 1 ELSE 0 END) -- 100% :mine"
"""


def world(future_seed):
    """The same past, and a future that depends on the seed. With no seed, nothing has happened yet."""
    past, future = np.random.default_rng(0), np.random.default_rng(future_seed)

    def rows(count, make):
        made = [make(past, int(past.integers(-120, 0)), n) for n in range(count)]
        later = range(count, 2 * count) if future_seed else []
        return made + [make(future, int(future.integers(0, 6) ** 2), n) for n in later]

    def afterwards(rng, start, longest):
        """A later timestamp, and a value written then. Both differ between futures unless they have passed."""
        moment, value = start + int(rng.integers(0, longest)), int(rng.integers(1, 6))
        if moment < 0:
            return day(moment), value
        if future_seed and future.random() < 0.7:
            return day(max(start, 0) + future.integers(0, 3) ** 3), int(future.integers(1, 6))
        return None, None

    def who(rng):
        return f"c{rng.integers(CUSTOMERS)}"

    def subscription(rng, at, n):
        price, plan = rng.choice([0, 10, 20]), rng.choice(["basic", "pro"])
        return n, who(rng), day(at), afterwards(rng, at, 80)[0], price, plan

    def order(rng, at, _):
        time = f"{day(at)} {rng.choice(['00:00:00', '23:59:59'])}"
        return (
            who(rng),
            time,
            rng.integers(-9, 40),
            rng.integers(6),
            rng.choice(["web", "shop"]),
            rng.random() < 0.5,
        )

    def version(rng, at, _):
        return who(rng), day(at), afterwards(rng, at, 80)[0], rng.choice(["gold", "tin"])

    return {
        "subscriptions": csv("subscription_id,who,began,ended,price,plan", *rows(150, subscription)),
        "orders": csv("who,at,paid,product_id,channel,gift", *rows(400, order)),
        "products": csv("product_id,department", *((n, ["food", "toys"][n % 2]) for n in range(6))),
        "logins": csv(
            "subscription_id,at,minutes",
            *rows(400, lambda r, at, _: (r.integers(300), day(at), r.integers(9))),
        ),
        "tickets": csv(
            "who,at,closed_at,rating", *rows(200, lambda r, at, _: (who(r), day(at), *afterwards(r, at, 20)))
        ),
        "tiers": csv("who,since,until,tier", *rows(80, version)),
        "exits": csv("who,at", *rows(8, lambda rng, at, _: (who(rng), day(at)))),
    }


def declare_all(folder, url, main):
    load_tables(folder, url, **world(future_seed=None))
    sources = {line.split()[0]: line for line in SOURCES}
    first = sources.pop(main).replace("--time", "--event-time")
    churn(folder, "init", "--url", url, "--horizon-days", 30, "--table", *first.split())
    for line in [*sources.values(), "exits --id who --time at --cancellations"]:
        churn(folder, "add", *line.split())
    with (folder / "churn.toml").open("a") as settings:
        settings.write(OWN)


@pytest.mark.parametrize("main", [pytest.param("subscriptions", marks=pytest.mark.slow), "orders"])
def test_no_feature_sees_the_future(tmp_path, any_url, main):
    declare_all(tmp_path, any_url, main)
    known = query_rows(tmp_path, "snapshot", DAY)
    varied = {name for name in known[0] if len({row[name] for row in known}) > 2}
    assert {"large_orders", "tickets_rating_mean", "tickets_before_closed_at", "logins_minutes_30d"} <= varied
    assert {row["tier"] for row in known} >= {"gold", "tin"}
    assert len(varied) > 150

    for seed in (1, 2):
        load_tables(tmp_path, any_url, **world(seed))
        assert query_rows(tmp_path, "snapshot", DAY) == [pytest.approx(row) for row in known]

    training = query_rows(tmp_path, "training", day(30))
    date = max(str(row["snapshot_date"]) for row in training)
    scored = query_rows(tmp_path, "snapshot", DAY.fromisoformat(date))
    outcomes = query_rows(tmp_path, "outcomes", DAY.fromisoformat(date))
    assert [row for row in training if str(row["snapshot_date"]) == date] == [
        pytest.approx(row | outcome) for row, outcome in zip(scored, outcomes, strict=True)
    ]


@pytest.mark.parametrize("main", ["subscriptions", "orders"])
def test_sqlite_joins_by_index_so_that_time_is_linear(tmp_path, new_url, main):
    url = new_url("sqlite")
    declare_all(tmp_path, url, main)
    with closing(Project.open(tmp_path)) as project:
        plan = run(url, "EXPLAIN QUERY PLAN " + project.queries.on("training", DAY).text)
    scans = {}
    for step in plan:
        if re.match("SCAN (?!_dates|CONSTANT)", step["detail"]):
            scans.setdefault(step["parent"], []).append(step["detail"])
    assert len(scans) > 20
    assert [nested for nested in scans.values() if len(nested) > 1] == []
