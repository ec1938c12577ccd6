"""BigQuery, Databricks and Redshift, none of them the real one: see tests/support/bigquery.py and stand_ins.py."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pytest
import sqlalchemy as sa

from churn_jobs.errors import UsageError
from churn_jobs.store.arrow import as_ids
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.queries import Query
from churn_jobs.warehouse.types import ID_COLUMN_TYPES, LongText, UtcDateTime
from churn_models.data.frames import column_at, stack
from tests.jobs.sources.test_no_future import declare_all
from tests.support.contract import TEXTS, check_exact_load, check_raw_tables_become_a_report
from tests.support.projects_from_files import query_rows
from tests.support.raw_tables import DAY

SLOW, EXHAUSTIVE = pytest.mark.slow, pytest.mark.exhaustive


@pytest.fixture(
    params=[pytest.param("bigquery", marks=SLOW), pytest.param("databricks", marks=EXHAUSTIVE), "redshift"]
)
def any_url(request, new_url):
    return new_url(request.param)


def read(warehouse, sql):
    return stack(list(warehouse.stream(Query("sql/q.sql", sql))))


def test_a_bulk_load_reads_back_exactly(warehouse):
    check_exact_load(warehouse, rows=100)


def test_our_column_types_hold_their_largest_values(warehouse):
    moment, key = dt.datetime(2026, 3, 1, 23, 59, 59, 999_999, dt.UTC), Decimal(10**38 - 1)
    if warehouse.engine.name == "bigquery":
        assert ID_COLUMN_TYPES["decimal"].compile(warehouse.engine.dialect) == "BIGNUMERIC"
        key = Decimal(10**29 - 1)  # the most that the emulator gives back
    kinds = {
        "id": ID_COLUMN_TYPES["decimal"],
        "name": ID_COLUMN_TYPES["text"],
        "words": LongText,
        "moment": UtcDateTime(),
    }
    columns = [
        sa.Column(*column) for column in {**kinds, "rank": sa.Integer(), "write_id": sa.String(40)}.items()
    ]
    table = sa.Table("typed", sa.MetaData(schema=warehouse.schema), *columns)
    row = {"id": key, "name": "😀" * 255, "words": "é" * 20_000, "moment": moment, "rank": 1}

    def append(write_id):
        with warehouse.transaction() as connection:
            warehouse.write(connection, table, [pa.RecordBatch.from_pylist([{"write_id": write_id, **row}])])

    with warehouse.transaction() as connection:
        warehouse.dialect.create_table(connection, table, partition_by="write_id")
    with ThreadPoolExecutor() as threads:
        list(threads.map(append, "abc"))
    found = warehouse.rows(
        sa.select(table).where(table.c.id == key, table.c.moment == moment).order_by("write_id")
    )
    assert [one._asdict() for one in found] == [row | {"write_id": write_id} for write_id in "abc"]
    ids = column_at(stack(list(warehouse.stream_select(sa.select(table.c.id)))), 0)
    assert as_ids(ids, "decimal").to_pylist() == [key] * 3


def test_each_engines_own_expressions(warehouse):
    dialect, texts = warehouse.dialect, [*TEXTS[:-2], "${env:HOME}"]
    literals = ", ".join(f"{dialect.text_literal(text)} AS text_{n}" for n, text in enumerate(texts))
    assert list(read(warehouse, f"SELECT {literals}").to_pylist()[0].values()) == texts
    plan = dialect.text_literal('{"Plan é": "it\'s"}')
    expected = {
        dialect.json_text(plan, "Plan é"): "it's",
        dialect.json_text(plan, "other"): None,
        dialect.as_date.format("'2026-03-01 23:59:59'"): DAY,
        dialect.yyyymmdd_as_date.format("20260301"): DAY,
        dialect.yyyymmdd_as_date.format("0"): None,
        dialect.from_day_number.format(dialect.day_number.format(dialect.date_literal(DAY))): DAY,
        dialect.bucket(dialect.as_text.format("7"), 4) + " BETWEEN 0 AND 3": True,
    }
    columns = ", ".join(f"{sql} AS figure_{n}" for n, sql in enumerate(expected))
    assert list(read(warehouse, f"SELECT {columns}").to_pylist()[0].values()) == list(expected.values())


def test_bad_sql_is_a_usage_error_and_a_bad_value_is_not_shown(warehouse):
    with pytest.raises(UsageError, match=r"refused sql/q.sql.*nowhere.*Correct the SQL"):
        read(warehouse, "SELECT * FROM nowhere")
    with pytest.raises(UsageError) as refusal:
        read(warehouse, "SELECT " + warehouse.dialect.as_float.format("'Jane Doe'"))
    assert "Jane" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("bigquery://shop?emulator=1", "needs a project and a dataset"),
        ("bigquery://shop/churn?emulator=elsewhere", "Check the URL's options"),
        ("databricks://token:none@127.0.0.1?catalog=main", "needs an HTTP path"),
        ("databricks://127.0.0.1?http_path=/none&catalog=main&schema=churn", "needs a token"),
        ("redshift://churn@127.0.0.1/shop?staging=/tmp", "names a folder on S3"),
    ],
)
def test_an_incomplete_url_is_refused(tmp_path, url, message):
    with pytest.raises(UsageError, match=message):
        Warehouse(url, folder=tmp_path)


@EXHAUSTIVE
@pytest.mark.parametrize("main", ["subscriptions", "orders"])
def test_generated_queries_give_what_they_do_on_sqlite(tmp_path_factory, new_url, any_url, main):
    def rows(url):
        folder = tmp_path_factory.mktemp(main)
        declare_all(folder, url, main)
        found = query_rows(folder, "snapshot", DAY) + query_rows(folder, "training", DAY)
        return [row | {"snapshot_date": str(row["snapshot_date"])} for row in found]

    expected = rows(new_url("sqlite"))
    assert len(expected) > 30 and rows(any_url) == [pytest.approx(row, abs=1e-6) for row in expected]


@EXHAUSTIVE
def test_raw_tables_become_a_report(spark, any_url, tmp_path):
    check_raw_tables_become_a_report(tmp_path, any_url)
