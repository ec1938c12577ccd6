import pyarrow as pa
import pytest
import sqlalchemy as sa

from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.engines.generic import run_sql
from churn_jobs.warehouse.user_tables import TableName, define_table
from tests.support.contract import check_exact_load, check_raw_tables_become_a_report


@pytest.fixture(params=["mariadb", pytest.param("mysql", marks=pytest.mark.slow)])
def url(request, new_url):
    return new_url(request.param)


@pytest.mark.parametrize("mode", ["", "NO_BACKSLASH_ESCAPES", "ANSI,TRADITIONAL"])
def test_text_stays_text_in_every_sql_mode(url, tmp_path, mode):
    check_exact_load(Warehouse(url, folder=tmp_path, connect_args={"sql_mode": mode}))


def test_a_load_of_many_statements_rolls_back_as_one(url, tmp_path):
    warehouse = Warehouse(url, folder=tmp_path)
    batch = pa.record_batch(
        {"100% `text`": ["é\0" * 3000] * 2000, "odd": [float("nan"), float("inf")] * 1000}
    )
    table = define_table(TableName(None, "t"), batch.schema)
    table.create(warehouse.engine)
    with pytest.raises(ZeroDivisionError), warehouse.transaction() as connection:
        warehouse.write(connection, table, [batch])  # more than MariaDB takes in one statement
        assert run_sql(connection, "SELECT * FROM t").all() == [("é\0" * 3000, None)] * 2000
        raise ZeroDivisionError
    assert warehouse.rows(sa.select(table)) == []


@pytest.mark.exhaustive
def test_raw_tables_become_a_report(spark, mysql, tmp_path):
    """As a user with a password, and only the rights that the guide lists."""
    url = mysql.new_database()
    rights = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX, CREATE VIEW"
    mysql.execute("CREATE USER job IDENTIFIED BY 's3cret-of-the-test'")
    mysql.execute(f"GRANT {rights} ON {sa.make_url(url).database}.* TO job")
    check_raw_tables_become_a_report(tmp_path, url.replace("+pymysql://root", "://job:s3cret-of-the-test"))
