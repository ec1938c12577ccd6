import datetime as dt
import json
from dataclasses import replace

import pytest
import sqlalchemy as sa

from churn_jobs.errors import UsageError
from churn_jobs.store import segments as module
from churn_jobs.store.records import Night, Owner, Score, Segment
from churn_jobs.store.schema import create_tables, open_tables
from churn_jobs.store.segments import Segments
from churn_jobs.store.views import all_views
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.engines.generic import run_sql
from churn_jobs.warehouse.queries import Query
from tests.support.first_release import create_first_tables


def publish(database, day, segments):
    date = dt.date(2026, 1, day)
    with database.transaction() as transaction:
        transaction.insert(Night(score_date=date))
        text = json.dumps(segments, ensure_ascii=False)
        transaction.insert(Score(score_date=date, customer_id="a", segments=text))
        transaction.insert(
            *(Segment(score_date=date, segment=k, segment_value=v) for k, v in segments.items())
        )


def current(warehouse, view="churn_current"):
    return next(warehouse.stream(Query("q", f"SELECT * FROM {view}"))).to_pylist()[0]


@pytest.fixture
def database(warehouse):
    create_tables(warehouse, "shop", "text")
    return open_tables(warehouse, "shop")


def test_any_name_and_value_becomes_a_column(database):
    columns = {
        "region": "region",
        "Status": "segment_Status",
        "segment_status": "segment_segment_status",
        'it\'s "a" `b` 5% :c; --': 'it\'s "a" `b` 5% :c; --',
        "a.b/c~[0] {churn_runs}": "a.b/c~[0] {churn_runs}",
        "back\\slash": "back\\slash",
        "größe 😀": "größe _",
        "é" * 40 + "1": "é" * 31,
        "é" * 40 + "2": "segment_" + "é" * 27,
    }
    values = {name: f"{number} \"é\\😀'" for number, name in enumerate(columns)}
    publish(database, 1, values)
    Segments(database).add_columns()
    row = current(database.warehouse)
    assert {name: row[column] for name, column in columns.items()} == values


def test_a_users_view_outlives_new_settings_and_a_new_release(database, monkeypatch):
    warehouse = database.warehouse
    publish(database, 1, {"region": "North", "plan": "Pro"})
    Segments(database).add_columns()
    with warehouse.transaction() as connection:
        run_sql(connection, "CREATE VIEW mine AS SELECT plan, region FROM churn_current")
    before = list(current(warehouse))

    publish(database, 2, {"Region": "South", "country": "NZ"})
    Segments(database).add_columns()
    assert current(warehouse, "mine") == {"plan": None, "region": "South"}

    later = [replace(v, text=v.text.replace("\nFROM ", ",\n    1 AS added\nFROM ", 1)) for v in all_views()]
    monkeypatch.setattr(module, "all_views", lambda: later)
    with database.transaction() as transaction:
        transaction.update(Owner, {"layout": "old"})
    open_tables(warehouse, "shop")
    assert list(current(warehouse)) == [*before, "country", "added"]
    assert current(warehouse, "mine") == {"plan": None, "region": "South"}


def test_an_upgrade_shows_the_published_segments_and_grants_stay(postgresql, tmp_path):
    warehouse = Warehouse(postgresql.new_database(), folder=tmp_path)
    create_tables(warehouse, "shop", "text")
    publish(open_tables(warehouse, "shop"), 1, {"region": "North"})
    with warehouse.transaction() as connection:
        run_sql(
            connection, "GRANT SELECT ON churn_current TO pg_monitor; UPDATE churn_project SET layout = ''"
        )
    open_tables(warehouse, "shop")
    assert current(warehouse)["region"] == "North"
    may_read = "SELECT has_column_privilege('pg_monitor', 'churn_current', 'region', 'SELECT')"
    assert warehouse.rows(sa.text(may_read)) == [(True,)]


def test_an_upgrade_leaves_a_users_view_of_the_same_name(mariadb, tmp_path):
    warehouse = Warehouse(mariadb.new_database(), folder=tmp_path)
    create_first_tables(warehouse)
    with warehouse.transaction() as connection:
        run_sql(connection, "CREATE VIEW churn_segment_summary AS SELECT 1 AS mine")
    with pytest.raises(UsageError, match="that name is taken"):
        open_tables(warehouse, "shop")
    assert current(warehouse, "churn_segment_summary") == {"mine": 1}
    with warehouse.transaction() as connection:
        run_sql(connection, "DROP VIEW churn_segment_summary")
    assert open_tables(warehouse, "shop").find(Segment) == []
