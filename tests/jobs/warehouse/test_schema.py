import datetime as dt

import pyarrow as pa
import pytest
import sqlalchemy as sa

from churn_jobs.errors import LockHeld, UsageError
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.dictionary import descriptions
from churn_jobs.warehouse.engines.generic import run_sql
from churn_jobs.warehouse.queries import Query
from churn_jobs.warehouse.schema import create_tables, open_tables
from tests.support.first_release import create_first_tables


@pytest.fixture
def warehouse(any_url, tmp_path):
    warehouse = Warehouse(any_url, folder=tmp_path, create=True)
    yield warehouse
    warehouse.close()


def test_migrations_and_views_match_the_data_dictionary(warehouse):
    create_tables(warehouse, "shop", "text")
    for _, name, _, columns in descriptions(open_tables(warehouse, "shop")):
        assert next(warehouse.stream(Query("q", f"SELECT * FROM {name}"))).column_names == list(columns)


def test_a_second_project_is_told_to_use_its_own_schema(warehouse):
    create_tables(warehouse, "shop", "text")
    with pytest.raises(UsageError, match=r"belong to the project 'shop'.*own warehouse.schema"):
        open_tables(warehouse, "bank")


def test_a_users_table_with_one_of_our_names_is_left_alone(warehouse):
    with warehouse.transaction() as connection:
        run_sql(connection, "CREATE TABLE churn_current (mine INTEGER)")
    with pytest.raises(UsageError, match="already has churn_current"):
        create_tables(warehouse, "shop", "text")
    assert sa.inspect(warehouse.engine).get_table_names() == ["churn_current"]


def test_a_bulk_load_belongs_to_its_transaction(warehouse):
    create_tables(warehouse, "shop", "text")
    scores = open_tables(warehouse, "shop").scores
    ids = ["007", "7", "a", "A", "A ", 'x,"y"\n%s :z', "é😀"]
    batch = pa.record_batch(
        {"score_date": [dt.date(2026, 1, 1)] * 7, "customer_id": ids, "contactable": [True] * 7}
    )
    with pytest.raises(ZeroDivisionError), warehouse.transaction() as connection:
        warehouse.write(connection, scores, [batch])
        raise ZeroDivisionError
    assert warehouse.rows(sa.select(scores)) == []
    with warehouse.transaction() as connection:
        warehouse.write(connection, scores, [batch])
    select = sa.select(scores.c.customer_id).where(
        scores.c.score_date == dt.date(2026, 1, 1), scores.c.contactable
    )
    assert sorted(next(warehouse.stream_select(select))["customer_id"].to_pylist()) == sorted(ids)


@pytest.mark.parametrize("scheme", ["mariadb", "mysql"])
def test_an_upgrade_makes_trailing_spaces_count_on_mariadb(mariadb, tmp_path, scheme):
    warehouse = Warehouse(mariadb.new_database().replace("mariadb", scheme, 1), folder=tmp_path)
    create_first_tables(warehouse)
    with warehouse.transaction() as connection:
        run_sql(connection, "INSERT INTO churn_scores (score_date, customer_id) VALUES ('2026-01-01', 'A1')")
        run_sql(connection, "CREATE TABLE churn_mine (customer_id VARCHAR(9) COLLATE utf8mb4_bin)")
        run_sql(connection, "CREATE TABLE customers AS SELECT 'A1' AS id")
    scores = open_tables(warehouse, "shop").scores
    with warehouse.transaction() as connection:
        connection.execute(scores.insert().values(score_date=dt.date(2026, 1, 1), customer_id="A1 "))
    joined = "SELECT customer_id FROM churn_scores JOIN customers ON id = customer_id"
    assert warehouse.rows(sa.text(joined)) == [("A1",)]
    padded = (
        "SELECT table_name FROM information_schema.columns "
        "WHERE table_schema = DATABASE() AND collation_name = 'utf8mb4_bin'"
    )
    assert warehouse.rows(sa.text(padded)) == [("churn_mine",)]


def test_users_sql_runs_as_written(warehouse):
    sql = """-- it's a comment; with :as_of in it
        WITH plans AS (SELECT 'basicx' AS plan, '12:30' AS at_time UNION ALL SELECT 'pro', ':score_date;')
        /* another ' one */ SELECT plan AS "what? 100%", at_time, :score_date AS scored
        FROM plans WHERE plan LIKE '%x' ORDER BY 1; -- the end"""
    (table,) = warehouse.stream(Query("q", sql), score_date=dt.date(2026, 3, 1))
    assert table.column_names[0] == "what? 100%"
    assert [str(value) for value in table.to_pylist()[0].values()] == ["basicx", "12:30", "2026-03-01"]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC 1", "refused sql/q.sql.*Correct the SQL"),
        ("SELECT * FROM nowhere", "nowhere"),
        ("SELECT 1; SELECT 2", "more than one statement"),
        ("SELECT 'open", "not closed"),
        ("-- nothing", "is empty"),
        ("SELECT :as_of", "uses :as_of, but it is given :score_date"),
    ],
)
def test_bad_sql_is_a_usage_error(warehouse, sql, message):
    with pytest.raises(UsageError, match=message):
        list(warehouse.stream(Query("sql/q.sql", sql), score_date=dt.date(2026, 3, 1)))


def test_one_holder_per_lock(warehouse):
    with warehouse.lock("score") as lock, warehouse.lock("retrain"):
        with pytest.raises(LockHeld), warehouse.lock("score", wait_seconds=0):
            pass
        with warehouse.transaction() as connection:
            lock.confirm(connection)
    with warehouse.lock("score", wait_seconds=0):
        pass


def test_keys_and_types_in_the_migrations_match_the_data_dictionary(new_url, tmp_path):
    warehouse = Warehouse(new_url("postgresql"), folder=tmp_path, schema="Odd % name")
    create_tables(warehouse, "shop", "uuid")
    inspector = sa.inspect(warehouse.engine)
    assert inspector.get_table_names("public") == []
    for table in open_tables(warehouse, "shop").metadata.tables.values():
        keys = inspector.get_pk_constraint(table.name, table.schema)["constrained_columns"]
        assert keys == table.primary_key.columns.keys()
        for found, column in zip(inspector.get_columns(table.name, table.schema), table.c, strict=True):
            assert found["type"].compile(warehouse.engine.dialect) == column.type.compile(
                warehouse.engine.dialect
            )
            assert found["comment"] == column.comment


def test_views_keep_their_grants_through_an_upgrade(postgresql, tmp_path):
    warehouse = Warehouse(postgresql.new_database(), folder=tmp_path)
    create_tables(warehouse, "shop", "text")
    with warehouse.transaction() as connection:
        run_sql(
            connection, "GRANT SELECT ON churn_current TO pg_monitor; UPDATE churn_project SET layout = 'old'"
        )
    tables = open_tables(warehouse, "shop")
    assert warehouse.row(sa.select(tables.project)).layout != "old"
    assert warehouse.row(sa.text("SELECT has_table_privilege('pg_monitor', 'churn_current', 'SELECT')"))[0]


def test_postgresqls_intervals_are_read_as_days(postgresql, tmp_path):
    sql = "SELECT span::interval FROM (VALUES ('1 year 2 mons 3 days 12:00'), ('-36 min'), ('0'), (NULL)) AS v (span)"
    (table,) = Warehouse(postgresql.new_database(), folder=tmp_path).stream(Query("q", sql))
    assert table["span"].to_pylist() == [423.5, pytest.approx(-0.025), 0, None]


@pytest.mark.parametrize("last_good_row", [0, 10, 120_000])
def test_a_query_that_fails_midway_is_not_taken_for_a_short_one(postgresql, tmp_path, last_good_row):
    warehouse = Warehouse(postgresql.new_database(), folder=tmp_path)
    sql = f"SELECT n, 1 / ({last_good_row} - n) AS ratio FROM generate_series(0, 200000) AS n"
    with pytest.raises(UsageError, match="division by zero"):
        list(warehouse.stream(Query("q", sql)))
    batches = warehouse.stream(Query("q", sql.replace("1 / ", "")))
    assert pa.concat_tables(batches)["n"].to_pylist() == list(range(200_001))
