"""A user's project: its folder, settings, SQL and warehouse."""

import datetime as dt
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from .errors import UsageError, keep_secret, redact
from .settings import Settings, read_settings
from .warehouse.connection import Warehouse
from .warehouse.queries import Query
from .warehouse.schema import open_tables
from .warehouse.tables import Tables

_SECRET_KEY = re.compile(r"pass|pwd|secret|token|key|credential|auth", re.IGNORECASE)


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings

    @classmethod
    def open(cls, folder: Path | str = ".") -> Self:
        folder = Path(folder).expanduser().resolve()
        project = cls(folder, read_settings(folder / "churn.toml"))
        for url in project.settings.alerts.urls:
            keep_secret(url)
        for options in (project.settings.warehouse.connect_args, project.settings.spark.conf):
            _keep_secrets(options)
        return project

    @cached_property
    def warehouse(self) -> Warehouse:
        settings = self.settings.warehouse
        return Warehouse(
            settings.url, folder=self.folder, schema=settings.schema_name, connect_args=settings.connect_args
        )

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


def _keep_secrets(options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        if isinstance(value, Mapping):
            _keep_secrets(value)
        elif _SECRET_KEY.search(key) and isinstance(value, str):
            keep_secret(value)
