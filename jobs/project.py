"""A user's project: its folder, settings, SQL and warehouse."""

import datetime as dt
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from .errors import UsageError, keep_secret, keep_secrets, redact
from .settings import SETTINGS_FILE, Settings, WarehouseSettings, read_settings
from .warehouse.connection import Warehouse
from .warehouse.queries import Query
from .warehouse.schema import open_tables
from .warehouse.tables import Tables


def connect(folder: Path, settings: WarehouseSettings, *, create: bool = False) -> Warehouse:
    return Warehouse(
        settings.url,
        folder=folder,
        schema=settings.schema_name,
        connect_args=settings.connect_args,
        create=create,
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
        keep_secrets(project.settings.spark.conf)
        return project

    @cached_property
    def warehouse(self) -> Warehouse:
        return connect(self.folder, self.settings.warehouse)

    @cached_property
    def tables(self) -> Tables:
        """Our tables, upgraded if need be. They exist from the first retrain on."""
        return open_tables(self.warehouse, self.settings.name)

    def path(self, name: str) -> Path:
        return self.folder / Path(name).expanduser()

    def optional_query(self, name: str) -> Query | None:
        path = self.folder / "sql" / f"{name}.sql"
        if not path.exists():
            return None
        try:
            return Query(f"sql/{name}.sql", path.read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None

    def query(self, name: str) -> Query:
        query = self.optional_query(name)
        if query is None:
            raise UsageError(f"There is no sql/{name}.sql in {self.folder}. `churn init` writes one.")
        return query

    def today(self) -> dt.date:
        """The date in the schedule's time zone, so that every host agrees on it."""
        return dt.datetime.now(ZoneInfo(self.settings.schedule.timezone)).date()

    def settings_for_audit(self) -> str:
        """The settings as JSON. Free-form options keep their names only, since any could hold a secret."""
        settings = self.settings.model_dump(mode="json", by_alias=True)
        settings["warehouse"]["url"] = self.warehouse.label
        settings["model"]["store"] = redact(settings["model"]["store"])
        settings["alerts"]["urls"] = ["***"] * len(settings["alerts"]["urls"])
        for section, key in (("warehouse", "connect_args"), ("spark", "conf")):
            settings[section][key] = dict.fromkeys(settings[section][key], "***")
        return json.dumps(settings)
