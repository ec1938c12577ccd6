"""On Spark, as tests/support/stand_ins.py describes. No Databricks workspace is used."""

import pyarrow as pa
import pytest
import sqlalchemy as sa

from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.user_tables import TableName, define_table, write_table
from tests.support.contract import TEXTS
from tests.support.warehouses import run

pytestmark = pytest.mark.slow


def test_a_load_leaves_no_file_in_the_volume_even_if_it_fails(databricks, tmp_path):
    from databricks.sql.exc import ServerOperationError

    url = databricks.new_database()
    warehouse, table = Warehouse(url, folder=tmp_path), pa.table({"Fee (100%)": range(25)})
    write_table(warehouse, TableName(None, "t"), table.schema, table.to_batches(1))
    assert sorted(row["Fee (100%)"] for row in run(url, "SELECT * FROM t")) == list(range(25))
    with warehouse.transaction() as connection:
        assert TableName.parse(f"spark_catalog.{warehouse.url.query['schema']}.T").exists(connection)
        assert not TableName.parse("spark_catalog.other.t").exists(connection)
        with pytest.raises(ServerOperationError):
            warehouse.write(
                connection, define_table(TableName(None, "absent"), table.schema), table.to_batches()
            )
    assert databricks.volumes.exists() and not list(databricks.volumes.rglob("*.parquet"))

    left = (
        databricks.volumes
        / "spark_catalog"
        / warehouse.url.query["schema"]
        / "churn_staging/results/a.parquet"
    )
    left.parent.mkdir()
    left.touch()
    for _ in range(2):
        warehouse.dialect.clear_staging(warehouse)
        assert not left.exists()


def test_a_long_list_of_any_texts_finds_exactly_its_rows(databricks, tmp_path):
    warehouse, odd = Warehouse(databricks.new_database(), folder=tmp_path), [*TEXTS[:-1], "${x}"]
    rows = pa.table({"id": [*odd, "other", "' OR 1 = 1 --x"]})
    write_table(warehouse, TableName(None, "t"), rows.schema, rows.to_batches())
    ids = define_table(TableName(None, "t"), rows.schema).c.id
    found = warehouse.rows(
        sa.select(ids).where(ids.in_([*odd, "' OR 1 = 1 --", *map(str, range(300))]), ids != "x")
    )
    assert sorted(row.id for row in found) == sorted(odd)
