import datetime as dt

import pyarrow as pa
import pytest
import sqlalchemy as sa

from churn_jobs.errors import UsageError
from churn_jobs.store.dictionary import descriptions
from churn_jobs.store.records import Owner, Score
from churn_jobs.store.schema import create_tables, open_tables
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.engines.generic import run_sql
from churn_jobs.warehouse.queries import Query
from tests.support.first_release import create_first_tables


def test_migrations_and_views_match_the_data_dictionary(warehouse):
    create_tables(warehouse, "shop", "text")
    of_state = {kind.table_name for kind in open_tables(warehouse, "shop").tables if kind.is_state}
    for _, name, _, columns in descriptions():
        place = warehouse.state if name in of_state else warehouse
        assert next(place.stream(Query("q", f"SELECT * FROM {name}"))).column_names == list(columns)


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


@pytest.mark.not_on("bigquery", "trino", reason="they have no transactions")
def test_a_bulk_load_belongs_to_its_transaction(warehouse):
    create_tables(warehouse, "shop", "text")
    scores = open_tables(warehouse, "shop").tables[Score]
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
    scores = open_tables(warehouse, "shop").tables[Score]
    with warehouse.transaction() as connection:
        connection.execute(scores.insert().values(score_date=dt.date(2026, 1, 1), customer_id="A1 "))
    joined = "SELECT customer_id FROM churn_scores JOIN customers ON id = customer_id"
    assert warehouse.rows(sa.text(joined)) == [("A1",)]
    padded = (
        "SELECT table_name FROM information_schema.columns "
        "WHERE table_schema = DATABASE() AND collation_name = 'utf8mb4_bin'"
    )
    assert warehouse.rows(sa.text(padded)) == [("churn_mine",)]


def test_keys_and_types_in_the_migrations_match_the_data_dictionary(new_url, tmp_path):
    warehouse = Warehouse(new_url("postgresql"), folder=tmp_path, schema="Odd % name")
    create_tables(warehouse, "shop", "uuid")
    inspector = sa.inspect(warehouse.engine)
    assert inspector.get_table_names("public") == []
    for table in open_tables(warehouse, "shop").tables.values():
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
    assert open_tables(warehouse, "shop").first(Owner).layout != "old"
    assert warehouse.rows(sa.text("SELECT has_table_privilege('pg_monitor', 'churn_current', 'SELECT')"))[0][
        0
    ]
