import datetime as dt

import pyarrow as pa
import pytest

from churn_jobs.errors import LockHeld, UsageError
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.queries import Query
from tests.support.commands import churn
from tests.support.contract import check_exact_load


@pytest.mark.not_on("bigquery", reason="it refuses such names")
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


@pytest.mark.parametrize("url", ["mssql+pyodbc://127.0.0.1/db", "oracle://127.0.0.1/db", "clickhouse:///db"])
def test_another_engine_is_refused_by_name_before_anything_is_written(tmp_path, url):
    (tmp_path / "file.csv").write_text("id,gone\n1,0\n")
    for command in (["load", tmp_path / "file.csv"], ["init", "--id", "id", "--label", "gone"]):
        output = " ".join(churn(tmp_path, *command, "--table", "t", "--url", url, status=2).split())
        assert f"'{url.split(':')[0].split('+')[0]}' is not a supported engine" in output
        assert "postgresql, " in output
    assert [path.name for path in tmp_path.iterdir()] == ["file.csv"]


def test_a_postgresql_url_that_reaches_redshift_says_so(postgresql, tmp_path, monkeypatch):
    warehouse = Warehouse(postgresql.new_database(), folder=tmp_path)
    monkeypatch.setattr("psycopg.ConnectionInfo.server_version", 80002)  # as Redshift reports
    with pytest.raises(UsageError, match="start the URL with redshift://"):
        list(warehouse.stream(Query("q", "SELECT 1")))


def test_a_bulk_load_reads_back_exactly(warehouse):
    check_exact_load(warehouse)
