"""On PostgreSQL, as tests/support/stand_ins.py describes, and MinIO. No AWS account is used."""

import pyarrow as pa
import pytest
import s3fs

from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.user_tables import TableName, write_table
from tests.faults.test_rented_spark import bucket, s3  # noqa: F401 (fixtures)


@pytest.mark.slow
def test_with_staging_rows_go_through_s3_and_do_not_stay_there(redshift, s3, bucket, tmp_path, monkeypatch):  # noqa: F811
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(s3fs.S3FileSystem, "cachable", False)
    role = "arn:aws:iam::123456789012:role/churn"
    warehouse = Warehouse(
        f"{redshift.new_database()}&staging=s3://churn/in/&iam_role={role}", folder=tmp_path
    )
    table = pa.table({"id": ["a", "b"], "fee": [1.5, None]})
    write_table(
        warehouse, TableName(None, "t"), table.schema, [*table.to_batches(), pa.record_batch({"fee": [2]})]
    )
    statement, rows = redshift.copies.pop()
    assert statement.sql("redshift").startswith("COPY t (id, fee) FROM 's3://churn/in/")
    assert f"IAM_ROLE '{role}' FORMAT PARQUET" in statement.sql("redshift")
    assert rows.to_pydict() == {"id": ["a", "b", None], "fee": [1.5, None, 2.0]}
    assert bucket.find("churn") == []

    loaded = statement.args["files"][0].name
    for path in (loaded, loaded.replace("/loads/", "/results/")):  # as killed runs leave them
        bucket.pipe(path, b"rows")
    warehouse.dialect.clear_staging(warehouse)
    assert bucket.find("churn") == [loaded.removeprefix("s3://")]


def test_the_servers_certificate_is_checked_by_default(tmp_path):
    engine = Warehouse("redshift://churn@127.0.0.1/shop", folder=tmp_path).engine
    options = engine.dialect.create_connect_args(engine.url)[1]
    assert (options["sslmode"], options["port"]) == ("verify-full", 5439)
