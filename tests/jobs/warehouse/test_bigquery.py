"""Against bqemulator. No Google account is used, and no client looks for one."""

from unittest.mock import patch

import pyarrow as pa
import pytest

from churn_jobs.errors import UsageError
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.queries import Query
from churn_jobs.warehouse.user_tables import TableName, write_table
from tests.support.commands import churn
from tests.support.projects import copy_of, read, tonight
from tests.support.raw_tables import DAY
from tests.support.warehouses import run

pytestmark = pytest.mark.slow


@pytest.fixture
def any_url(bigquery):
    return bigquery.new_database()


def test_a_night_is_published(template, spark, any_url, tmp_path):
    project = copy_of(template, tmp_path, any_url, retention={"max_contacts": 50})
    churn(tmp_path, "score", "--date", DAY)
    current = read(project, "SELECT * FROM churn_current")
    assert sorted(current.customer_id) == sorted(tonight().id) and current.retention_flag.sum() == 50


def test_the_storage_api_gives_batches_of_our_size_in_order(bigquery, warehouse):
    """The emulator serves it only the results that have a named table."""
    import grpc
    from google.cloud.bigquery_storage import BigQueryReadClient
    from google.cloud.bigquery_storage_v1.services.big_query_read import transports

    channel = grpc.insecure_channel(f"127.0.0.1:{bigquery.grpc_port}")
    storage = BigQueryReadClient(transport=transports.BigQueryReadGrpcTransport(channel=channel))
    table = pa.table({"n": range(120_000)})
    write_table(warehouse, TableName(None, "t"), table.schema, table.to_batches())
    with warehouse.engine.connect() as connection:
        driver = connection.connection.driver_connection
        rows = driver._client.list_rows(driver._client.get_table(f"{warehouse.schema}.t"))
        with (
            patch.object(driver, "_bqstorage_client", storage),
            patch.object(driver._client, "query_and_wait", return_value=rows),
            patch.object(storage, "read_rows", wraps=storage.read_rows) as read_rows,
        ):
            batches = list(warehouse.dialect.read(connection, "SELECT * FROM t", None))
    assert read_rows.called and list(map(len, batches)) == [50_000, 50_000, 20_000]
    assert pa.concat_tables(batches)["n"].equals(table["n"])


def test_a_load_that_meets_the_rate_limit_is_tried_again(warehouse, any_url):
    from google.api_core.exceptions import Forbidden
    from google.cloud.bigquery import Client

    refusals = [Forbidden("too many table update operations", errors=[{"reason": "rateLimitExceeded"}])]

    def load(client, file, *arguments, real=Client.load_table_from_file, **options):
        if refusals:
            file.read()
            raise refusals.pop()
        return real(client, file, *arguments, **options)

    batch = pa.record_batch({"n": [1]})
    with patch.object(Client, "load_table_from_file", load):
        write_table(warehouse, TableName(None, "t"), batch.schema, [batch])
    assert not refusals and run(any_url, "SELECT n, '100%%' AS share FROM t") == [{"n": 1, "share": "100%%"}]


def test_a_view_gains_a_column_and_stays_the_same_view(warehouse):
    with warehouse.transaction() as connection:
        client, created = connection.connection.driver_connection._client, set()
        for select in ("SELECT 1 AS a", "SELECT 1 AS a, 2 AS b"):
            warehouse.dialect.replace_view(connection, warehouse.qualified("v"), select)
            created.add(client.get_table(f"{warehouse.schema}.v").created)
        assert TableName.parse(f"shop.{warehouse.schema}.v").exists(connection)
        assert not TableName.parse("shop.other.v").exists(connection)
    (rows,) = warehouse.stream(Query("q", "SELECT * FROM v"))
    assert len(created) == 1 and rows.to_pylist() == [{"a": 1, "b": 2}]


def test_a_missing_key_file_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match=r"Cannot log in to BigQuery.*absent\.json"):
        Warehouse(f"bigquery://shop/churn?credentials_path={tmp_path}/absent.json", folder=tmp_path)
