"""Which warehouse a command means, when there may be no project yet."""

import os
from pathlib import Path

from ..project import Project
from ..settings import WarehouseSettings
from ..warehouse.connection import Warehouse

SETTINGS_FILE = "churn.toml"
URL_VARIABLE = "CHURN_WAREHOUSE__URL"


def warehouse_settings(folder: Path, url: str | None) -> WarehouseSettings:
    """--url wins, then the environment, then churn.toml, then the default."""
    if url:
        return WarehouseSettings(url=url)
    if (folder / SETTINGS_FILE).exists():
        return Project.open(folder).settings.warehouse
    return WarehouseSettings(url=os.environ[URL_VARIABLE]) if os.getenv(URL_VARIABLE) else WarehouseSettings()


def connect(folder: Path, settings: WarehouseSettings, *, create: bool = False) -> Warehouse:
    return Warehouse(
        settings.url,
        folder=folder,
        schema=settings.schema_name,
        connect_args=settings.connect_args,
        create=create,
    )
