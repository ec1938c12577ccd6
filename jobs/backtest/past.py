"""A project as it stood on a past date. It reads the user's warehouse, and writes only in its staging folder."""

import datetime as dt
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from ..project import Project, connect
from ..settings import Settings, WarehouseSettings
from ..settings.sources import Source
from ..snapshot.staging import keep_in_use, staging_folder
from ..sources.feeds import Feed
from ..sources.queries import Queries
from ..store import Store
from ..store.model_files import ModelFiles
from ..store.replay import ReplayStore
from ..store.schema import open_tables
from ..warehouse.connection import Warehouse


@dataclass(frozen=True, kw_only=True)
class PastQueries(Queries):
    whole_feeds: Callable[[str], dict[str, Feed]]  # of a source, up to today

    def feeds_of(self, sources: Mapping[str, Source], date: dt.date) -> dict[str, Feed]:
        """Counting a source's rows takes a pass over it, so that is done once, and not on every date."""
        feeds = {}
        for name, source in sources.items():
            found = self.whole_feeds(name) if source.dated_by else super().feeds_of({name: source}, date)
            for feed in found.values():
                counts = {day: rows for day, rows in feed.counts.items() if day <= date}
                feeds[feed.name] = replace(feed, counts=counts)
        return feeds

    def has(self, name: str) -> bool:
        """sql/contacts.sql holds the real contacts. The replay's are its own lists."""
        return name != "contacts" and super().has(name)

    def newest_loaded(self, date: dt.date) -> dt.date | None:
        newest = super().newest_loaded(date)
        return newest and min(newest, date)


@dataclass(frozen=True)
class PastProject(Project):
    real: Project
    real_store: Store | None
    own_folder: Path
    own_tables: Warehouse
    accepted: Collection[str]
    whole_feeds: Callable[[str], dict[str, Feed]]
    date: dt.date

    @cached_property
    def warehouse(self) -> Warehouse:
        return self.real.warehouse

    @property
    def store_warehouse(self) -> Warehouse:
        return self.own_tables

    @cached_property
    def queries(self) -> Queries:
        return PastQueries(self.folder, self.warehouse, self.settings, whole_feeds=self.whole_feeds)

    @cached_property
    def store(self) -> Store:
        name, files = self.settings.name, ModelFiles(self.settings.model.store)
        tables = open_tables(self.own_tables, name)
        return ReplayStore(
            tables, files, name=name, real=self.real_store, today=self.date, accepted=self.accepted
        )

    @property
    def staging(self) -> Path:
        return self.own_folder

    def today(self) -> dt.date:
        return self.date

    def on(self, date: dt.date) -> Self:
        return replace(self, date=date)

    def for_scoring(self) -> Self:
        """Every list counts, and none needs a control group. A label in the snapshot was not known on its date."""
        settings = _with(
            self.settings,
            retention={"control_share": 0, "campaign_start": None},
            data={"label": f"{self.settings.data.label} (not known yet)"},
        )
        return replace(self, settings=settings)


@contextmanager
def open_past(project: Project, accepted: Collection[str]) -> Iterator[PastProject]:
    real_store, today = project.existing_store(), project.today()

    @cache
    def whole_feeds(name: str) -> dict[str, Feed]:
        return project.queries.feeds_of({name: project.settings.sources[name]}, today)

    with (
        staging_folder(project, "backtest") as folder,
        keep_in_use(folder),
        closing(connect(folder, WarehouseSettings(), create=True)) as tables,
    ):
        spark = project.settings.spark
        settings = _with(
            project.settings,
            alerts={"urls": ()},
            model={"store": str(folder / "models")},
            spark={"staging": f"{spark.staging.rstrip('/')}/{folder.name}"},
        )
        yield PastProject(
            project.folder, settings, project, real_store, folder, tables, accepted, whole_feeds, today
        )


def _with(settings: Settings, **sections: dict[str, object]) -> Settings:
    changed = {name: getattr(settings, name).model_copy(update=values) for name, values in sections.items()}
    return settings.model_copy(update=changed)
