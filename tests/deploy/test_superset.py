import runpy
import zipfile
from contextlib import closing
from pathlib import Path

from churn_jobs.store.schema import create_tables
from churn_jobs.warehouse.connection import Warehouse
from tests.support.warehouses import run

BUILD = runpy.run_path(str(Path(__file__).parents[2] / "deploy/superset/build.py"))


def test_the_file_is_what_the_script_writes():
    with zipfile.ZipFile(BUILD["FILE"]) as archive:
        written = {name: archive.read(name).decode() for name in archive.namelist()}
    is_current = written == BUILD["contents"]()
    assert is_current, "Run deploy/superset/build.py again."


def test_each_charts_columns_and_sql_run_on_its_view(new_url, tmp_path):
    url = new_url("postgresql")
    with closing(Warehouse(url, folder=tmp_path)) as warehouse:
        create_tables(warehouse, "shop", "text")
    for view, options in (chart for _, charts in BUILD["ROWS"] for chart in charts.values()):
        where = " AND ".join(["TRUE", *(one["sqlExpression"] for one in options["adhoc_filters"])])
        metrics = filter(None, [options.get("metric"), *options.get("metrics", [])])
        columns = [*options.get("all_columns", []), *options.get("groupby", [])]
        for selected in [*columns, *(one["sqlExpression"] for one in metrics)]:
            assert run(url, f"SELECT {selected} FROM {view} WHERE {where} LIMIT 0") == []
