"""A project's queries: the files in its sql folder, and those generated from its sources.

The generating modules are imported late, so that `churn status` starts quickly.
"""

import datetime as dt
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..settings import Settings
from ..settings.sources import Source
from ..warehouse.connection import Warehouse
from ..warehouse.engines import Dialect
from ..warehouse.queries import Query
from .definitions import Definitions
from .feeds import Feed

if TYPE_CHECKING:
    import pyarrow as pa

    from .calendar import LabelReach
    from .timeline import Feature

OWN_QUERIES = ("snapshot", "training", "freshness", "outcomes")  # those that a user's file can replace
QUERIES = (*OWN_QUERIES, "spend")


@dataclass(frozen=True)
class Generated(Query):
    """Written anew for each date. Its `text` is the user's query that it extends, if there is one."""

    write: Callable[[dt.date], str]
    is_generated: bool = field(default=True, kw_only=True)

    def uses(self, parameter: str, dialect: Dialect) -> bool:
        return not self.text or super().uses(parameter, dialect)

    def render(self, dialect: Dialect, **dates: dt.date) -> str:
        return self.write(max(dates.values()))


@dataclass(frozen=True)
class Queries:
    folder: Path
    warehouse: Warehouse
    settings: Settings
    model: Definitions | None = None
    wanted: Collection[str] | None = None

    def for_model(self, attachments: Mapping[str, str], wanted: Collection[str] | None = None) -> "Queries":
        """The snapshot then has the model's features as it knew them, and training has them besides its own."""
        return replace(self, model=Definitions.of(attachments), wanted=wanted)

    def with_horizon(self, days: int | None) -> "Queries":
        data = self.settings.data.model_copy(update={"horizon_days": days})
        return replace(self, settings=self.settings.model_copy(update={"data": data}))

    def has(self, name: str) -> bool:
        if name == "spend":
            return self.settings.estimates_value
        return self._path(name).exists() or self._is_generated(name)

    def __getitem__(self, name: str) -> Query:
        if name == "spend":
            return Generated("the spend query", "", lambda date: self.spend(self._training_dates(date)).text)
        if self._is_generated(name):
            return Generated(f"the {name} query", "", partial(self._generate, name, None))
        own = self._read(name)
        has_sources = self.settings.sources or (self.model and self.model.sources)
        if has_sources and not self.settings.data.source and name in ("snapshot", "training"):
            return Generated(f"{own.name} with its sources", own.text, partial(self._generate, name, own))
        return own

    def stream(self, name: str, **dates: dt.date) -> Generator["pa.Table", None, None]:
        return self.warehouse.stream(self[name], id_column=self.settings.data.id, **dates)

    def on(self, name: str, date: dt.date) -> Query:
        """As it reaches the warehouse."""
        query = self[name]
        text = query.render(self.warehouse.dialect, **_parameters(name, date))
        return Query(query.name, text, is_generated=query.is_generated)

    def for_run(self, name: str, date: dt.date, record: Callable[[str], None]) -> Query:
        """`on`, and a generated query is given to `record`. A run records a file when it begins."""
        query = self.on(name, date)
        if query.is_generated:
            record(query.text)
        return query

    def id_query(self) -> Query:
        """The cheapest query that shows the type of the training rows' ids."""
        if not self._is_generated("training"):
            return self._read("training")
        from .generated import some_ids

        return Query(f"the source {self.settings.data.source}", some_ids(self.warehouse, self.settings))

    def spend(self, dates: Sequence[dt.date]) -> Query:
        """What the training customers of these dates spent around them."""
        from .spend import spend_sql

        self.require_spend()
        return Query("the spend query", spend_sql(self.warehouse, self.settings, dates), is_generated=True)

    def require_spend(self) -> None:
        name, otherwise = self.settings.data.source, "or set retention.customer_value in its place"
        if not self.settings.data.value_days:
            raise UsageError("There is no spend query, as data.value_days is not set.")
        if not (name and self._is_generated("training")):
            raise UsageError(
                "data.value_days needs the amounts of data.source, but this project trains on its own "
                f"sql/training.sql. Remove value_days, {otherwise}."
            )
        if not self.settings.sources[name].amount:
            raise UsageError(
                f"data.value_days needs amounts, and {name} has none. "
                f"Name their column in sources.{name}.amount, {otherwise}."
            )

    @property
    def looks_back(self) -> bool:
        """Whether the snapshot query can give the data of a past date."""
        return self["snapshot"].uses("score_date", self.warehouse.dialect)

    def features(self) -> dict[str, "Feature"]:
        """Those that the sources give the training query."""
        from .generated import catalog_of

        return catalog_of(self.warehouse, self.settings) if self["training"].is_generated else {}

    def sources_in_use(self) -> dict[str, Source]:
        """Those that decide who is scored, and those of the model's features."""
        used = self.model.sources if self.model else self.settings.sources if self.wanted is None else {}
        return used | self.settings.label_sources

    def feeds(self, date: dt.date) -> dict[str, Feed]:
        return self.feeds_of(self.sources_in_use(), date)

    def feeds_of(self, sources: Mapping[str, Source], date: dt.date) -> dict[str, Feed]:
        from .calendar import read_feeds

        return read_feeds(self.warehouse, sources, date)

    def label_reach(self, date: dt.date) -> "LabelReach | None":
        """How far labels that are derived from sources are known on a date."""
        from .calendar import label_reach

        if not self.settings.data.source:
            return None
        feeds, loaded = self.feeds_of(self.settings.label_sources, date), self.newest_loaded(date)
        return label_reach(self.settings, feeds, loaded and min(loaded, date))

    def newest_loaded(self, date: dt.date) -> dt.date | None:
        """What sql/freshness.sql says, if the project has one."""
        from churn_models.data.frames import column_at
        from churn_models.data.values import as_dates

        if not self._path("freshness").exists():
            return None
        with closing(self.stream("freshness", score_date=date, as_of=date)) as batches:
            values = column_at(next(batches), 0)
        days: list[dt.date] = as_dates(values).drop_null().to_pylist()
        if not days and values.null_count < len(values):
            raise UsageError("sql/freshness.sql must return a date or a timestamp in its first column.")
        return max(days, default=dt.date.min)  # nothing loaded is as stale as data can be

    def _path(self, name: str) -> Path:
        return self.folder / f"sql/{name}.sql"

    def _is_generated(self, name: str) -> bool:
        has_inputs = self.settings.data.source or (name == "freshness" and self.sources_in_use())
        return bool(has_inputs) and name in OWN_QUERIES and not self._path(name).exists()

    def _read(self, name: str) -> Query:
        try:
            return Query(f"sql/{name}.sql", self._path(name).read_text("utf-8-sig"))
        except FileNotFoundError:
            raise UsageError(
                f"There is no sql/{name}.sql in {self.folder}. `churn init` writes one."
            ) from None
        except UnicodeDecodeError:
            raise UsageError(f"{self._path(name)} is not UTF-8. Save it as UTF-8.") from None

    def _training_dates(self, as_of: dt.date) -> list[dt.date]:
        from .calendar import training_dates

        reach = self.label_reach(as_of)
        return training_dates(reach, self.settings.data.horizon_days or 0) if reach else [as_of]

    def _generate(self, name: str, own: Query | None, date: dt.date) -> str:
        from .calendar import freshness_sql
        from .generated import Builder

        if name == "freshness":
            return freshness_sql(self.warehouse, self.sources_in_use(), date)
        if own:
            dated = Query(own.name, own.render(self.warehouse.dialect, **_parameters(name, date)))
            builder = Builder.on_query(self.warehouse, self.settings, dated)
        else:
            dates = self._training_dates(date) if name == "training" else [date]
            builder = Builder.on_dates(self.warehouse, self.settings, dates)
        if name == "snapshot":
            return builder.snapshot(self.model, self.wanted)
        return builder.training(self.model) if name == "training" else builder.outcomes()


def _parameters(name: str, date: dt.date) -> dict[str, dt.date]:
    names = {"training": ["as_of"], "freshness": ["score_date", "as_of"]}.get(name, ["score_date"])
    return dict.fromkeys(names, date)
