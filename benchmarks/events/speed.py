"""Seconds from tables in the warehouse to a training frame: beside getML, and as the events grow."""

import datetime as dt
import time
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd

from churn_jobs.project import Project

from .logs import TABLE, Log, start_project, training_frame
from .peers import fastprop

SIMULATED = Log("", "customer_id", "bought_at", "amount", 30, ("2026-01-01",))
LINES_A_BASKET, BASKETS_A_CUSTOMER = 10, 25


def timed_frame(project: Project, as_of: dt.date) -> tuple[pd.DataFrame, float]:
    started = time.perf_counter()
    return training_frame(project, as_of), time.perf_counter() - started


def beside_getml(project: Project, log: Log, getml: Path) -> dict[str, object]:
    training, ours = timed_frame(project, log.dates[0])
    theirs = fastprop(project, getml, training=training)
    return {
        "rows": f"{len(training):,}",
        "our features": len(project.queries.features()),
        "getML's features": theirs.features["training"].shape[1],
        "our seconds": f"{ours:.1f}",
        "getML's seconds": f"{theirs.seconds:.1f}",
        "times as fast": f"{theirs.seconds / ours:.1f}",
    }


def at_scale(millions: int, folder: Path) -> dict[str, object]:
    """The rows are counted as they arrive: a retrain also keeps only a sample of so many."""
    if not (folder / "churn.toml").exists():
        _simulate(millions * 10**6, folder)
    with closing(Project.open(folder)) as project:
        started = time.perf_counter()
        rows = sum(batch.num_rows for batch in project.queries.stream("training", as_of=SIMULATED.dates[0]))
        seconds = time.perf_counter() - started
    return {
        "rows": f"{rows:,}",
        "seconds": f"{seconds:.1f}",
        "per million events": f"{seconds / millions:.2f}",
    }


def _simulate(events: int, folder: Path) -> None:
    """A year of receipt lines, in order of time. More events are more customers, not busier ones."""
    baskets = events // LINES_A_BASKET
    folder.mkdir(parents=True, exist_ok=True)
    with duckdb.connect(folder / "warehouse.duckdb") as connection:
        connection.execute(f"""
            CREATE OR REPLACE TABLE {TABLE} AS
            SELECT
                CAST(hash(basket) % {baskets // BASKETS_A_CUSTOMER} AS BIGINT) AS customer_id,
                TIMESTAMP '2025-01-01' + to_seconds(basket * 365 * 86400 // {baskets}) AS bought_at,
                basket AS basket_id,
                CAST(hash(line) % 2000 AS INTEGER) AS product_id,
                ['shop', 'web', 'app'][1 + basket % 3] AS channel,
                1 + line % 4 AS quantity,
                hash(-line) % 2000 / 100 AS amount
            FROM (SELECT range AS line, range // {LINES_A_BASKET} AS basket FROM range({events}))
        """)
    start_project(SIMULATED, folder).close()
