import datetime as dt
from contextlib import closing

import pyarrow as pa
import pytest
import sqlalchemy as sa

from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.user_tables import TableName, write_table
from tests.support.commands import churn
from tests.support.warehouses import run


@pytest.fixture
def load(tmp_path):
    def load(content, *options, table="t", **keywords):
        (tmp_path / "file.csv").write_text(content)
        return churn(tmp_path, "load", tmp_path / "file.csv", "--table", table, *options, **keywords)

    return load


def test_awkward_names_and_values_arrive_on_every_engine(load, any_url):
    names = ["select", "100% (a.b)?", 'say "é" :x', "Day", "at"]
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names)
    output = load(f"{header}\n007,9007199254740993,0.1,2024-01-31,2024-01-31 10:00:00.5\n", "--url", any_url)
    assert "Loaded 1 rows into t" in output
    (row,) = run(any_url, "SELECT * FROM t")
    if any_url.startswith("bigquery"):
        names[1:3] = "100% _a_b__", "say _é_ :x"
        assert "Column 2 has a name that this warehouse refuses" in output
    assert list(row) == [name.lower() if any_url.startswith("trino") else name for name in names]
    code, big, small, day, moment = row.values()
    assert (code, big, small, str(day)) == ("007", 2**53 + 1, 0.1, "2024-01-31")
    assert dt.datetime.fromisoformat(str(moment)) == dt.datetime(2024, 1, 31, 10, 0, 0, 500_000)


def test_made_ids_are_the_same_for_the_same_rows_and_shared_with_no_other_file(load, tmp_path, new_url):
    url = new_url("sqlite")

    def ids(content):
        assert "these rows only" in load(content, "--url", url, "--replace", "--make-id", "row")
        return [row["row"] for row in run(url, "SELECT * FROM t")]

    first = ids("age,plan,since\n30,a,2024-01-31\n30,a,2024-01-31\n41,,\n")
    assert [one.rpartition("-")[2] for one in first] == ["1", "2", "3"]
    assert ids("age;plan;since\r\n30;a;31.01.2024\r\n30;a;31.01.2024\r\n41;;\r\n") == first
    for other in ("41,,\n30,a,2024-01-31\n30,a,2024-01-31\n", "30,a,2024-01-31\n30,a,2024-01-31\n42,,\n"):
        assert not set(ids(f"age,plan,since\n{other}")) & set(first)


def test_a_file_with_no_id_is_told_how_to_get_one(load, tmp_path):
    content = "age,left\n30,1\n41,0\n"
    load(content)
    assert "--make-id" in churn(tmp_path, "init", "--table", "t", "--label", "left", status=2)
    assert "has a column 'AGE' already" in load(content, "--replace", "--make-id", "AGE", status=2)
    assert "plain name" in load(content, "--replace", "--make-id", "", status=2)
    load(content, "--replace", "--make-id", "row")
    assert "repeats" not in churn(tmp_path, "init", "--table", "t", "--id", "row", "--label", "left")


def test_a_table_is_replaced_only_when_asked(load, any_url):
    load("a,b\n1,x\n", "--url", any_url)
    assert "--replace" in load("a,b\n2,y\n", "--url", any_url, status=2)
    load("a,b\n2,y\n3\n", "--url", any_url, "--replace", status=3)
    assert run(any_url, "SELECT * FROM t") == [{"a": 1, "b": "x"}]
    load("a,b\n2,y\n", "--url", any_url, "--replace")
    assert run(any_url, "SELECT * FROM t") == [{"a": 2, "b": "y"}]
    load("c,d\nz,1.5\n", "--url", any_url, "--replace")
    assert run(any_url, "SELECT * FROM t") == [{"c": "z", "d": 1.5}]


@pytest.mark.parametrize("column", ["a", "another"])
def test_a_write_that_fails_midway_keeps_the_old_table_and_leaves_no_other(load, any_url, tmp_path, column):
    load("a\n1\n", "--url", any_url)
    batch = pa.record_batch({column: [2]})

    def interrupted():
        yield batch
        raise KeyboardInterrupt

    with closing(Warehouse(any_url, folder=tmp_path)) as warehouse:
        with pytest.raises(KeyboardInterrupt):
            write_table(warehouse, TableName(None, "t"), batch.schema, interrupted(), replace=True)
        assert sa.inspect(warehouse.engine).get_table_names() == ["t"]
    assert run(any_url, "SELECT * FROM t") == [{"a": 1}]


def test_views_on_a_table_survive_a_reload(load, new_url):
    url = new_url("postgresql")
    load("a,b\n1,x\n", "--url", url, table="raw.t")
    run(url, "CREATE VIEW v AS SELECT a FROM raw.t")
    load("a,b\n2,y\n", "--url", url, "--replace", table="raw.t")
    assert "depends on that table" in load("c,d\n3,z\n", "--url", url, "--replace", table="raw.t", status=2)
    assert "is a view" in load("c,d\n3,z\n", "--url", url, "--replace", table="v", status=2)
    assert run(url, "SELECT * FROM v") == [{"a": 2}]


@pytest.mark.parametrize("table", ["churn_scores", "Churn_Current", "churn_schema_version", "churn_leases"])
def test_our_own_tables_are_never_overwritten(load, table):
    assert "churn's own tables" in load("a,b\n1,2\n", "--replace", table=table, status=2)


def test_the_url_comes_from_the_option_the_environment_the_project_or_the_default(load, tmp_path):
    environment = {"CHURN_WAREHOUSE__URL": "sqlite:///environment.db"}
    assert str(tmp_path / "warehouse.db") in load("a,b\n1,2\n", table="churn_data")
    assert "environment.db" in load("a,b\n1,2\n", table="early", env=environment)
    (tmp_path / "churn.toml").write_text(
        'name = "x"\nwarehouse.url = "sqlite:///project.db"\ndata = {id = "a", label = "b"}'
    )
    assert "project.db" in load("a,b\n1,2\n")
    assert "environment.db" in load("a,b\n1,2\n", env=environment)
    assert "option.db" in load("a,b\n1,2\n", "--url", "sqlite:///option.db", env=environment)


def test_connection_options_come_from_the_environment_before_there_is_a_project(load, new_url):
    environment = {
        "CHURN_WAREHOUSE__URL": new_url("postgresql"),
        "CHURN_WAREHOUSE__CONNECT_ARGS": '{"sslmode": "require"}',
    }
    assert "does not support SSL" in load("a,b\n1,2\n", env=environment, status=1)


def test_public_files_load_with_their_numbers_as_numbers(real_data, tmp_path):
    url = f"sqlite:///{tmp_path}/warehouse.db"
    churn(tmp_path, "load", real_data / "orange_semicolon_decimal_comma.csv", "--table", "orange")
    assert run(url, "SELECT Day_Mins, Phone FROM orange LIMIT 1") == [
        {"Day_Mins": 265.1, "Phone": "382-4657"}
    ]
    churn(tmp_path, "load", real_data / "telecom.csv", "--table", "telecom")
    assert run(url, "SELECT COUNT(*) AS n, COUNT(TotalCharges) AS k FROM telecom") == [{"n": 7043, "k": 7032}]
