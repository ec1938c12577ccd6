"""A project's queries: the files in its sql folder."""

import datetime as dt
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..warehouse.connection import Warehouse
from ..warehouse.queries import Query

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Queries:
    folder: Path
    warehouse: Warehouse
    id_column: str

    def has(self, name: str) -> bool:
        return (self.folder / f"sql/{name}.sql").exists()

    def __getitem__(self, name: str) -> Query:
        path = self.folder / f"sql/{name}.sql"
        try:
            return Query(f"sql/{name}.sql", path.read_text("utf-8-sig"))
        except FileNotFoundError:
            raise UsageError(
                f"There is no sql/{name}.sql in {self.folder}. `churn init` writes one."
            ) from None
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None

    def stream(self, name: str, **dates: dt.date) -> Generator["pa.Table", None, None]:
        return self.warehouse.stream(self[name], id_column=self.id_column, **dates)

    @property
    def looks_back(self) -> bool:
        """Whether the snapshot query can give the data of a past date."""
        return self["snapshot"].uses("score_date", self.warehouse.dialect)

    def newest_loaded(self, date: dt.date) -> dt.date | None:
        """What sql/freshness.sql says, if the project has one."""
        from churn_models.data.frames import column_at  # late, so that `churn status` starts quickly
        from churn_models.data.values import as_dates

        if not self.has("freshness"):
            return None
        with closing(self.stream("freshness", score_date=date, as_of=date)) as batches:
            values = column_at(next(batches), 0)
        days: list[dt.date] = as_dates(values).drop_null().to_pylist()
        if not days and values.null_count < len(values):
            raise UsageError("sql/freshness.sql must return a date or a timestamp in its first column.")
        return max(days, default=dt.date.min)  # nothing loaded is as stale as data can be
