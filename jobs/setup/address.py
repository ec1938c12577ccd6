"""Which warehouse a command means, when there may be no project yet."""

from pathlib import Path

from ..project import Project
from ..settings import SETTINGS_FILE, WarehouseSettings, warehouse_from_environment

URL_VARIABLE = "CHURN_WAREHOUSE__URL"


def warehouse_settings(folder: Path, url: str | None) -> WarehouseSettings:
    """--url wins, then the environment, then churn.toml, then the default."""
    if url:
        return WarehouseSettings(url=url)
    if (folder / SETTINGS_FILE).exists():
        return Project.open(folder).settings.warehouse
    return warehouse_from_environment()
