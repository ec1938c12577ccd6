"""What only Trino's files do. The contract suite runs on it too: see ENGINES in tests/conftest.py."""

import datetime as dt
import math
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sa

from churn_jobs.errors import ChurnError, UsageError, explain
from churn_jobs.store.schema import create_tables
from churn_jobs.warehouse.connection import Warehouse, has_table
from churn_jobs.warehouse.engines.generic import run_sql
from churn_jobs.warehouse.queries import Query
from churn_jobs.warehouse.types import ID_COLUMN_TYPES, LocalDateTime, LongText, UtcDateTime
from tests.support.contract import check_raw_tables_become_a_report
from tests.support.servers import free_port

on_a_server = pytest.mark.exhaustive
AWKWARD = "it's \"50%\" ? :x \\ \n\t\0 ,é😀'); DROP TABLE t; --"
MOMENT = dt.datetime(2026, 3, 29, 1, 2, 3, 456789)
COLUMNS = {
    "write_id": (LongText, ["w", "w", "w", "w"]),
    "a name?": (LongText, [AWKWARD, "", None, "null"]),
    "trim": (sa.BigInteger(), [2**63 - 1, -(2**63), None, 0]),
    "wide": (sa.Double(), [0.1, -math.inf, None, 5e-324]),
    "narrow": (sa.Double(), [0.5, math.inf, None, -2.0]),
    "flag": (sa.Boolean(), [True, False, None, True]),
    "day": (sa.Date(), [dt.date(1, 1, 1), dt.date(9999, 12, 31), None, MOMENT.date()]),
    "local": (LocalDateTime, [MOMENT, None, None, None]),
    "zoned": (UtcDateTime(), [MOMENT.replace(tzinfo=dt.UTC), None, None, None]),
    "long_id": (ID_COLUMN_TYPES["decimal"], [Decimal(10**38 - 1), Decimal(-1), None, Decimal(0)]),
    "uuid_id": (ID_COLUMN_TYPES["uuid"], [str(uuid.UUID(int=2**127 + 7)), None, None, None]),
    "nothing": (sa.Double(), [None] * 4),
}


@pytest.fixture
def warehouse(trino, tmp_path):
    with closing(Warehouse(trino.new_database(), folder=tmp_path)) as empty:
        yield empty


def created(warehouse, **kinds):
    table = sa.Table("t", sa.MetaData(), *(sa.Column(name, kind) for name, kind in kinds.items()))
    with warehouse.transaction() as connection:
        warehouse.dialect.create_table(connection, table, partition_by="write_id" * ("write_id" in kinds))
    return table


def append(warehouse, table, *batches):
    with warehouse.transaction() as connection:
        warehouse.write(connection, table, batches)


def read(warehouse, sql, **options):
    return pa.concat_tables(warehouse.stream(Query("q", sql), **options))


def commits(warehouse):
    return read(warehouse, 'SELECT * FROM "t$snapshots"').num_rows - 1


@on_a_server
def test_values_come_back_exactly_and_can_be_searched_for(warehouse):
    table = created(warehouse, place=sa.Integer(), left_out=LongText, **{k: v[0] for k, v in COLUMNS.items()})
    rows = pa.record_batch({"place": range(4), **{name: values for name, (_, values) in COLUMNS.items()}})
    append(warehouse, table, rows.slice(0, 1), rows.slice(1))
    assert commits(warehouse) == 1

    select = sa.select(*table.c[tuple(rows.schema.names)]).order_by(table.c.place)
    assert [row._asdict() for row in warehouse.rows(select)] == rows.to_pylist()
    for id_column in ("long_id", "uuid_id"):
        found = read(warehouse, "SELECT * FROM t ORDER BY place", id_column=id_column)
        assert found[id_column].equals(pa.chunked_array([rows[id_column].cast(pa.string())]))
    assert found.drop_columns(["long_id", "left_out"]).to_pylist() == rows.drop_columns("long_id").to_pylist()

    first = [table.c[name] == values[0] for name, (_, values) in COLUMNS.items()]
    search = sa.select(table.c.place).where(*first)
    assert warehouse.rows(search) == [(0,)]
    assert pa.concat_tables(warehouse.stream_select(search)).to_pylist() == [{"place": 0}]
    with warehouse.transaction() as connection:
        assert connection.execute(table.delete().where(*first)).rowcount == 1


@on_a_server
def test_rows_too_many_for_one_statement_keep_their_values(warehouse):
    random, size = np.random.default_rng(0), 70_000
    rows = pa.table(
        {
            "place": np.arange(size),
            "few": random.choice(["é", "'", None], size),
            "hundreds": random.integers(0, 900, size) / 7,
            "different": pa.array(random.random(size), mask=random.random(size) < 0.1),
            "longer": [f"{n}" * (1 + n // 20_000) for n in range(size)],
        }
    )
    kinds = (sa.BigInteger(), LongText, sa.Double(), sa.Double(), LongText)
    table = created(warehouse, **dict(zip(rows.column_names, kinds, strict=True)))
    append(warehouse, table, *rows.to_batches(3000))
    assert read(warehouse, "SELECT * FROM t ORDER BY place").equals(rows)
    assert 1 < commits(warehouse) < 8
    with pytest.raises(UsageError, match="Trino accepts 1,000,000 in one statement"):
        append(warehouse, table, pa.record_batch({"longer": ["x" * 1_000_000]}))


@on_a_server
def test_threads_append_to_one_table(warehouse):
    table = created(warehouse, n=sa.BigInteger(), write_id=LongText)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: append(warehouse, table, pa.record_batch({"n": [n]})), range(16)))
    assert sorted(read(warehouse, "SELECT n FROM t")["n"].to_pylist()) == list(range(16))


@on_a_server
def test_trinos_own_types_are_read_as_other_engines_read_them(warehouse):
    expected = {
        "CAST('a' AS CHAR(3))": "a",
        "DECIMAL '1.50'": 1.5,
        "TIMESTAMP '2026-07-01 00:30:00 Europe/Paris'": dt.datetime(2026, 6, 30, 22, 30, tzinfo=dt.UTC),
        "TIMESTAMP '2026-07-01 00:30:00 -01:00'": dt.datetime(2026, 7, 1, 1, 30, tzinfo=dt.UTC),
        "TIMESTAMP '2026-03-29 01:02:03.456789123'": MOMENT,
        "INTERVAL '-1 12:00:00' DAY TO SECOND": -1.5,
        "INTERVAL '1-2' YEAR TO MONTH": 420,
        "X'00ff'": b"\0\xff",
        "ARRAY[1, 2]": "[1, 2]",
        "NULL": None,
    }
    found = read(warehouse, f"SELECT {', '.join(expected)}")
    assert [column[0].as_py() for column in found.columns] == list(expected.values())
    assert math.isnan(read(warehouse, "SELECT nan()")[0][0].as_py())
    assert read(warehouse, "SELECT 1 AS a WHERE false").schema == pa.schema({"a": pa.int64()})


@on_a_server
def test_a_table_is_found_in_any_case_and_in_another_catalog(warehouse):
    created(warehouse, n=sa.BigInteger())
    with warehouse.engine.connect() as connection:
        assert has_table(connection, None, "T")
        assert has_table(connection, "System.Runtime", "nodes")
        assert not has_table(connection, "system.runtime", "t")


@on_a_server
def test_a_key_in_json_may_be_any_text(warehouse):
    dialect = warehouse.dialect
    column = dialect.text_literal('{"it\'s \\"a\\".b\\\\": "é", "other": null}')
    texts = ", ".join(dialect.json_text(column, key) for key in ('it\'s "a".b\\', "other", "absent"))
    assert [value[0].as_py() for value in read(warehouse, f"SELECT {texts}").columns] == ["é", None, None]


@on_a_server
@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT nope", "Column 'nope' cannot be resolved. Correct the SQL"),
        ("SELECT 1 + 'a'", r"Cannot apply operator: integer \+ varchar"),
        ("SELECT CAST(name AS BIGINT) FROM (VALUES 'Ada') AS v (name)", r"Cannot cast \(value withheld\)"),
        ("SELECT 1 / (9000 - n) FROM UNNEST(SEQUENCE(1, 9999)) AS v (n)", "Division by zero"),
    ],
)
def test_a_fault_in_the_sql_is_named_and_not_retried(warehouse, sql, message):
    with pytest.raises(UsageError, match=message):
        read(warehouse, sql)


@on_a_server
def test_a_time_limit_is_transient(warehouse):
    with warehouse.engine.connect() as connection:
        run_sql(connection, "SET SESSION query_max_run_time = '1s'")
    numbers = "UNNEST(SEQUENCE(1, 9999))"
    with pytest.raises(ChurnError, match="less busy") as raised:
        read(
            warehouse,
            f"SELECT SUM(a * b % c) FROM {numbers} AS x (a), {numbers} AS y (b), {numbers} AS z (c)",
        )
    assert raised.value.exit_status == 1


def test_a_server_that_is_down_is_transient(tmp_path):
    warehouse = Warehouse(f"trino://churn@127.0.0.1:{free_port()}/iceberg/shop", folder=tmp_path)
    with pytest.raises(sa.exc.DBAPIError) as raised:
        warehouse.rows(sa.select(1))
    assert explain(raised.value).exit_status == 1
    assert "Check that it is up" in str(explain(raised.value))


@pytest.mark.parametrize(
    "url", ["trino://host/iceberg/shop", "trino://churn@host", "trino://churn@host/iceberg"]
)
def test_a_url_must_name_a_user_a_catalog_and_a_schema(url, tmp_path):
    with pytest.raises(UsageError, match="trino://user@host:8080/catalog/schema"):
        Warehouse(url, folder=tmp_path)


def test_a_password_goes_over_tls_on_any_port(tmp_path):
    warehouse = Warehouse(f"trino://churn:long-secret@127.0.0.1:{free_port()}/iceberg/shop", folder=tmp_path)
    with warehouse.engine.connect() as connection:
        assert connection.connection.driver_connection.http_scheme == "https"


@on_a_server
def test_a_catalog_of_another_kind_is_refused_by_name(trino, tmp_path):
    warehouse = Warehouse(trino.url("default").replace("iceberg", "memory"), folder=tmp_path)
    with pytest.raises(sa.exc.DBAPIError) as raised:
        create_tables(warehouse, "shop", "text")
    assert "Name an Iceberg catalog" in str(explain(raised.value))


@on_a_server
def test_small_files_and_deleted_rows_are_tidied_once_the_snapshots_are_old(warehouse, monkeypatch):
    def rows_in_each_file():
        warehouse.dialect.after_publish(warehouse, [table])
        return read(warehouse, 'SELECT record_count FROM "t$files" WHERE content = 0')[0].to_pylist()

    table = created(warehouse, n=sa.BigInteger(), write_id=LongText)
    for numbers in ([1, 2], [3, 4]):
        append(warehouse, table, pa.record_batch({"n": numbers, "write_id": ["w", "w"]}))
    with warehouse.transaction() as connection:
        connection.execute(table.delete().where(table.c.n == 2))
    assert rows_in_each_file() == [2, 2]
    monkeypatch.setattr("churn_jobs.warehouse.engines.trino.TIDY_AFTER", dt.timedelta(0))
    assert rows_in_each_file() == [3]
    assert read(warehouse, "SELECT n FROM t ORDER BY n")[0].to_pylist() == [1, 3, 4]


@pytest.mark.slow
def test_raw_tables_become_scores_and_a_report(trino, spark, tmp_path):
    check_raw_tables_become_a_report(tmp_path, trino.new_database())
