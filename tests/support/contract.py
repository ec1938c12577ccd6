"""What every engine must do, as checks that an engine's own tests can also call."""

import datetime as dt

import numpy as np
import pyarrow as pa

from churn_jobs.store.views import all_views
from churn_jobs.warehouse.queries import Query
from churn_jobs.warehouse.user_tables import TableName, write_table
from churn_models.data.frames import stack
from tests.support.commands import churn
from tests.support.public_tables import QUICK
from tests.support.raw_tables import DAY, EVENTS, csv, load_tables, purchases, purchases_csv
from tests.support.warehouses import run

TEXTS = [
    "",
    " a ",
    "NULL",
    "it's",
    "\\",
    "\\'); --",
    'x,"y"\r\n\t%s %% %(a)s :z ?',
    "é😀",
    "\\N",
    "\x1a",
    None,
]
DOUBLES = [0.1, 1 / 3, 1e21, 1e-7, 2.0**53 + 2, 1.7976931348623157e308, 2.2250738585072014e-308, -1.5, None]


def check_exact_load(warehouse, rows=3000):
    random = np.random.default_rng(0)
    doubles = random.normal(size=rows) * 10.0 ** random.integers(-12, 20, rows)
    table = pa.table(
        {
            "n": [2**63 - rows + n for n in range(rows)],
            "words": [TEXTS[n % len(TEXTS)] for n in range(rows)],
            "amount": [*DOUBLES, *doubles[len(DOUBLES) :]],
            "paid": [(True, False, None)[n % 3] for n in range(rows)],
            "due": [dt.date(1969, 12, 31), None] * (rows // 2),
        }
    )
    batches = [*table[:-2].to_batches(1000), *table[-2:].select(["paid", "n"]).to_batches()]
    write_table(warehouse, TableName(None, "exact"), table.schema, batches, replace=True)
    found = stack(list(warehouse.stream(Query("q", "SELECT * FROM exact")))).sort_by("n")
    assert found[:-2].cast(table.schema).to_pylist() == table[:-2].to_pylist()
    assert (
        found["words"][-2:].null_count == 2 and found["paid"][-2:].null_count == table["paid"][-2:].null_count
    )


def check_raw_tables_become_a_report(folder, url):
    bought, env = purchases(200, first=-200), QUICK | {"CHURN_MONITORING__SEGMENTS": '["plan"]'}
    plans = csv("who,plan", *((who, ["basic", "it's 100%% \\"][who % 2]) for who in range(200)))
    load_tables(folder, url, orders=purchases_csv(bought), plans=plans)
    churn(folder, "init", "--url", url, "--table", "orders", *EVENTS)
    churn(folder, "add", "plans", "--id", "who", "--column", "plan")
    assert "is now the champion" in churn(folder, "retrain", "--as-of", DAY, env=env)
    for _ in range(2):
        assert f"Published {DAY}" in churn(folder, "score", "--date", DAY, env=env)
    views = {view.name: run(url, f"SELECT * FROM {view.name}") for view in all_views()}
    current, active = views["churn_current"], {who for who, offset, _ in bought if offset in range(-30, 0)}
    assert sorted(row["customer_id"] for row in current) == sorted(active)
    assert {row["plan"] for row in current} == {"basic", "it's 100%% \\"}
    flagged = sorted(row["customer_id"] for row in current if row["retention_flag"])
    assert flagged and sorted(row["customer_id"] for row in views["churn_open_flags"]) == flagged
    churn(folder, "report", "--output", folder / "report.html", env=env)
    assert str(len(active)) in (folder / "report.html").read_text()
    churn(folder, "export", "--output", folder / "list.csv", env=env)
    assert len((folder / "list.csv").read_text().splitlines()) == len(flagged) + 1
    churn(folder, "forget", flagged[0], env=env)
    assert len(run(url, "SELECT customer_id FROM churn_current")) == len(current) - 1
