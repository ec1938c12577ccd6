"""Against fakesnow, which stands in for the connector inside this process. No Snowflake account is used."""

import datetime as dt
import sys
from operator import itemgetter
from types import SimpleNamespace

import pyarrow as pa
import pytest
import sqlalchemy as sa

from churn_jobs.errors import LockHeld, UsageError, explain_database_error
from churn_jobs.project import Project
from churn_jobs.score import score
from churn_jobs.store.dictionary import descriptions
from churn_jobs.store.records import Score
from churn_jobs.store.schema import create_tables, open_tables
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.engines.generic import run_sql
from churn_jobs.warehouse.locks import Lease
from churn_jobs.warehouse.queries import Query
from churn_jobs.warehouse.user_tables import TableName
from tests.support.commands import churn
from tests.support.projects import tonight, trained_project
from tests.support.projects_from_files import query_rows, start_project
from tests.support.public_tables import PUBLIC, check_tables_become_scores
from tests.support.raw_tables import EVENTS, day, purchases, purchases_csv

URL = "snowflake://user:not-a-password@fake/shop/public"
DAY = dt.date(2026, 1, 1)
IDS = ["007", "7", "a", "A", 'x,"y"\n%s :z', "é😀"]


@pytest.fixture
def fakesnow(monkeypatch):
    """fakesnow, with the gaps filled that keep it from working with version 5 of the connector."""
    from snowflake.connector import converter
    from snowflake.connector._internal.binding_converters import ClientSideBindingConverter
    from snowflake.connector.constants import FIELD_NAME_TO_ID
    from snowflake.connector.cursor import ResultMetadata

    def describe(column):
        sizes = (column["length"], column["precision"], column["scale"])
        return ResultMetadata(column["name"], FIELD_NAME_TO_ID[column["type"].upper()], None, *sizes, True)

    monkeypatch.setattr(ResultMetadata, "from_column", describe)
    monkeypatch.setattr(converter, "SnowflakeConverter", ClientSideBindingConverter, raising=False)
    # Only for gzipped uploads, which ours are not.
    monkeypatch.setitem(sys.modules, "snowflake.connector.file_util", SimpleNamespace(SnowflakeFileUtil=None))
    # Where Snowflake makes a lease's renewal wait for a publish, the fake fails one of the two.
    monkeypatch.setattr(Lease, "duration", dt.timedelta(days=1))
    import fakesnow
    from fakesnow.cursor import FakeResultBatch

    monkeypatch.setattr(FakeResultBatch, "to_arrow", lambda batch: pa.Table.from_batches([batch._batch]))
    return fakesnow


@pytest.fixture
def warehouse(fakesnow, tmp_path):
    with fakesnow.patch():
        warehouse = Warehouse(URL, folder=tmp_path)
        yield warehouse
        warehouse.close()


@pytest.fixture
def tables(warehouse):
    create_tables(warehouse, "shop", "text")
    return open_tables(warehouse, "shop").tables


def scores(ids):
    return pa.record_batch(
        {"score_date": [DAY] * len(ids), "customer_id": ids, "churn_probability": [0.1] * len(ids)}
    )


def read(warehouse, sql, **dates):
    return pa.concat_tables(warehouse.stream(Query("sql/q.sql", sql), **dates))


def test_migrations_and_views_match_the_data_dictionary(warehouse, tables):
    for _, name, _, columns in descriptions():
        assert read(warehouse, f"SELECT * FROM {name}").column_names == list(columns)


def test_a_bulk_load_is_staged_with_no_ddl_and_reads_back_exactly(warehouse, tables):
    statements = []
    with warehouse.transaction() as connection:
        sa.event.listen(connection, "before_cursor_execute", lambda *call: statements.append(call[2]))
        warehouse.write(connection, tables[Score], [scores(IDS[:2]), scores(IDS[2:])])
    assert [statement.split()[0] for statement in statements] == ["PUT", "COPY"]
    stored = pa.concat_tables(warehouse.stream_select(sa.select(tables[Score])))
    assert sorted(stored["customer_id"].to_pylist()) == sorted(IDS)
    assert set(stored["score_date"].to_pylist()) == {DAY}
    assert set(stored["churn_probability"].to_pylist()) == {0.1}
    assert read(warehouse, "LIST @%churn_scores").num_rows == 0


def test_a_failed_publish_leaves_the_earlier_scores(warehouse, tables):
    with warehouse.transaction() as connection:
        warehouse.write(connection, tables[Score], [scores(["old"])])
    with pytest.raises(ZeroDivisionError), warehouse.transaction() as connection:
        run_sql(connection, "BEGIN")  # the fake ignores autocommit = False
        connection.execute(tables[Score].delete())
        warehouse.write(connection, tables[Score], [scores(IDS)])
        raise ZeroDivisionError
    assert warehouse.rows(sa.select(tables[Score].c.customer_id)) == [("old",)]


def test_folded_names_come_back_in_lower_case_and_quoted_ones_as_they_are(warehouse):
    sql = """SELECT 9007199254740993 AS id, '100%' AS "Plan Name", :score_date AS scored // it's :as_of"""
    assert read(warehouse, sql, score_date=DAY).to_pylist() == [
        {"id": 2**53 + 1, "Plan Name": "100%", "scored": DAY}
    ]
    assert read(warehouse, "SELECT 1 AS id WHERE 1 = 0").column_names == ["id"]


def test_bad_sql_is_a_usage_error(warehouse):
    with pytest.raises(UsageError, match=r"(?i)refused sql/q.sql.*nowhere"):
        read(warehouse, "SELECT * FROM nowhere")


@pytest.mark.parametrize("schema", ["CHURN", "churn"])
def test_our_schema_is_found_in_either_case(warehouse, tmp_path, schema):
    create_tables(Warehouse(URL, folder=tmp_path, schema=schema), "shop", "integer")
    assert open_tables(Warehouse(URL, folder=tmp_path, schema="CHURN"), "shop").id_type == "integer"


def test_a_table_is_found_by_database_schema_and_name(warehouse):
    """On one connection: the fake describes only the tables of the database that it made last."""
    with warehouse.transaction() as connection:
        for sql in ("DATABASE raw", "SCHEMA raw.crm", "TABLE raw.crm.people AS SELECT 1 AS id"):
            run_sql(connection, f"CREATE {sql}")
        for name in map(TableName.parse, ("RAW.CRM.PEOPLE", "raw.crm.people")):
            assert name.exists(connection)
            assert run_sql(connection, f"SELECT id FROM {name.sql(warehouse)}").scalar() == 1
        assert not TableName.parse("RAW.OTHER.PEOPLE").exists(connection)


@pytest.mark.parametrize(
    ("message", "status", "shown"),
    [
        (
            "SQL compilation error: error line 1 at position 7\ninvalid identifier 'FEE'",
            2,
            "identifier 'FEE'",
        ),
        (
            "Statement reached its statement or warehouse timeout of 60 second(s) and was canceled.",
            1,
            "timeout",
        ),
        ("SQL execution canceled", 1, "canceled"),
    ],
)
def test_the_connectors_errors_keep_their_cause_and_a_timeout_is_retried(message, status, shown):
    from snowflake.connector.errors import ProgrammingError

    explained = explain_database_error(ProgrammingError(msg=message), "sql/q.sql")
    assert explained.exit_status == status and shown in str(explained)


def test_one_holder_per_lease(warehouse):
    with warehouse.lock("score") as lock:
        with pytest.raises(LockHeld), warehouse.lock("score", wait_seconds=0):
            pass
        with warehouse.transaction() as connection:
            lock.confirm(connection)
    with warehouse.lock("score", wait_seconds=0):
        pass


def test_load_replace_and_init(warehouse, tmp_path):
    file = tmp_path / "customers.csv"
    file.write_text("id,day,Monthly,gone\n007,2026-01-01,1.5,Yes\n7,2026-01-01,2,No\n")
    churn(tmp_path, "load", file, "--table", "customers", "--url", URL)
    churn(tmp_path, "load", file, "--table", "customers", "--url", URL, "--replace")
    churn(
        tmp_path,
        "init",
        "--url",
        URL,
        *["--table", "customers", "--id", "id", "--label", "gone", "--date", "day"],
    )
    assert read(warehouse, Project.open(tmp_path).queries["snapshot"].text, score_date=DAY).to_pylist() == [
        {"id": "007", "day": DAY, "Monthly": 1.5},
        {"id": "7", "day": DAY, "Monthly": 2.0},
    ]


def test_generated_queries_give_what_they_do_on_sqlite(warehouse, tmp_path_factory, new_url):
    content = purchases_csv(purchases(20)).replace(",at,", ",paid_on,")  # the fake reserves AT
    options = ["paid_on" if option == "at" else option for option in EVENTS]

    def rows(url):
        folder = tmp_path_factory.mktemp("events")
        start_project(folder, content, *options, url=url)
        found = query_rows(folder, "snapshot", day(-40))
        return sorted(
            ({**row, "snapshot_date": str(row["snapshot_date"])} for row in found), key=itemgetter("who")
        )

    expected = rows(new_url("sqlite"))
    assert expected and rows(URL) == [pytest.approx(row) for row in expected]


@pytest.mark.slow
def test_a_model_is_trained_and_a_night_published_twice(warehouse, tmp_path):
    project = trained_project(tmp_path, URL)
    for _ in range(2):
        (night,) = score(project, [DAY])
    current = read(warehouse, "SELECT * FROM churn_current")
    assert sorted(current["customer_id"].to_pylist()) == sorted(tonight().id)
    assert sum(current["retention_flag"].to_pylist()) == night.statuses["flagged"] > 0
    assert (
        read(warehouse, "SELECT status, error FROM churn_runs").to_pylist()
        == [{"status": "succeeded", "error": None}] * 3
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", PUBLIC)
def test_public_tables_become_scores_with_no_sql(real_data, spark, warehouse, tmp_path, name):
    check_tables_become_scores(name, real_data, tmp_path, URL)
