"""The event logs, and a project on each that is made by `churn load` and `churn init` alone."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from churn_jobs.project import Project
from churn_jobs.setup.init import init
from churn_jobs.setup.load import load
from churn_jobs.setup.plan import Request
from churn_models.data.frames import stack

TABLE, DUCKDB = "events", "duckdb:///warehouse.duckdb"


@dataclass(frozen=True)
class Log:
    file: str
    id: str
    time: str
    amount: str
    horizon_days: int
    score_dates: tuple[str, ...]  # every model is trained as of the first

    @property
    def dates(self) -> list[dt.date]:
        return [dt.date.fromisoformat(date) for date in self.score_dates]


LOGS = {
    "online_retail_ii": Log(
        "online_retail_ii.parquet",
        "CustomerID",
        "InvoiceDate",
        "Amount",
        90,
        ("2011-06-01", "2011-07-15", "2011-09-01"),
    ),
    "complete_journey": Log(
        "complete_journey/transactions.parquet",
        "household_id",
        "transaction_timestamp",
        "sales_value",
        30,
        ("2017-09-01", "2017-10-01", "2017-11-01", "2017-12-01"),
    ),
    "cdnow": Log(
        "cdnow.csv",
        "customer_id",
        "date",
        "dollar_value",
        90,
        ("1998-01-01", "1998-01-31", "1998-03-02", "1998-04-01"),
    ),
}


def load_log(log: Log, data: Path, folder: Path, url: str = DUCKDB) -> None:
    load(folder, data / log.file, TABLE, url=url)


def start_project(log: Log, folder: Path, url: str = DUCKDB, **model: int) -> Project:
    """Churn is no event of any kind, so a refund is activity. `model` overrides settings under [model]."""
    request = Request(
        table=TABLE, id=log.id, event_time=log.time, amount=log.amount, horizon_days=log.horizon_days
    )
    init(folder, request, url=url, force=True, settings={"model": model})
    settings = Project.open(folder).settings
    source = settings.sources[TABLE].model_copy(update={"refunds_are_activity": True})
    return Project(folder, settings.model_copy(update={"sources": {TABLE: source}}))


def as_frame(batches: Iterable[pa.Table]) -> pd.DataFrame:
    """Some engines sum whole numbers as decimals, which pandas would keep as objects."""
    table = stack(list(batches))
    types = (pa.float64() if pa.types.is_decimal(kind) else kind for kind in table.schema.types)
    return table.cast(pa.schema(zip(table.column_names, types, strict=True))).to_pandas()


def training_frame(project: Project, as_of: dt.date) -> pd.DataFrame:
    return as_frame(project.queries.stream("training", as_of=as_of))


def scored_frame(project: Project, dates: list[dt.date]) -> pd.DataFrame:
    """The customers of each date, with their features and what happened next."""

    def on(name: str, date: dt.date) -> pd.DataFrame:
        return as_frame(project.queries.stream(name, score_date=date))

    return pd.concat([on("snapshot", date).merge(on("outcomes", date)) for date in dates], ignore_index=True)
