"""A user's project: its folder, settings, queries, warehouse and store."""

import datetime as dt
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from .errors import keep_secret, keep_secrets, redact
from .settings import SETTINGS_FILE, Settings, SparkSettings, StateSettings, WarehouseSettings, read_settings
from .sources.queries import Queries
from .store import Store
from .store.model_files import ModelFiles
from .store.schema import NoTables, open_tables
from .warehouse.connection import Warehouse


def connect(
    folder: Path, settings: WarehouseSettings, *, create: bool = False, state: Warehouse | None = None
) -> Warehouse:
    return Warehouse(
        settings.url,
        folder=folder,
        schema=settings.schema_name,
        connect_args=settings.connect_args,
        create=create,
        state=state,
        section="state" if isinstance(settings, StateSettings) else "warehouse",
    )


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings

    @classmethod
    def open(cls, folder: Path | str = ".") -> Self:
        folder = Path(folder).expanduser().resolve()
        project = cls(folder, read_settings(folder / SETTINGS_FILE))
        for url in project.settings.alerts.urls:
            keep_secret(url)
        spark = project.settings.spark
        keep_secrets(spark.conf | dict(re.findall(r";([\w-]+)=([^;]*)", spark.master)))
        return project

    @cached_property
    def warehouse(self) -> Warehouse:
        state = connect(self.folder, self.settings.state, create=True) if self.settings.state.url else None
        return connect(self.folder, self.settings.warehouse, state=state)

    @property
    def store_warehouse(self) -> Warehouse:
        """Where our own tables are."""
        return self.warehouse

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.folder, self.warehouse, self.settings)

    @cached_property
    def store(self) -> Store:
        """Our tables, upgraded if need be. They exist from the first retrain on."""
        return self._open_store(upgrade=True)

    def existing_store(self) -> Store | None:
        """For a job that may write nothing."""
        try:
            return self._open_store(upgrade=False)
        except NoTables:
            return None

    def close(self) -> None:
        if "warehouse" in vars(self):
            self.warehouse.close()

    def path(self, name: str) -> Path:
        return self.folder / Path(name).expanduser()

    @property
    def staging(self) -> Path:
        """Where jobs make their working folders."""
        spark = self.settings.spark
        return self.path(SparkSettings().staging if spark.stages_remotely else spark.staging)

    def today(self) -> dt.date:
        """The date in the schedule's time zone, so that every host agrees on it."""
        return dt.datetime.now(ZoneInfo(self.settings.schedule.timezone)).date()

    def _open_store(self, *, upgrade: bool) -> Store:
        name, models = self.settings.name, self.settings.model.store
        files = ModelFiles(models if "://" in models else str(self.path(models)))
        tables = open_tables(self.store_warehouse, name, upgrade=upgrade)
        return Store(tables, files, name=name, settings_json=self._settings_json())

    def _settings_json(self) -> str:
        """The settings as JSON. Free-form options keep their names only, since any could hold a secret."""
        settings = self.settings.model_dump(mode="json", by_alias=True)
        settings["warehouse"]["url"] = self.warehouse.label
        settings["state"]["url"] = self.warehouse.state.label
        settings["model"]["store"] = redact(settings["model"]["store"])
        settings["spark"]["staging"] = redact(settings["spark"]["staging"])
        settings["spark"]["master"] = re.sub(r"=[^;]*", "=***", settings["spark"]["master"])
        settings["alerts"]["urls"] = ["***"] * len(settings["alerts"]["urls"])
        for section, key in (("warehouse", "connect_args"), ("state", "connect_args"), ("spark", "conf")):
            settings[section][key] = dict.fromkeys(settings[section][key], "***")
        return json.dumps(settings)
