"""Which warehouse a command means, when there may be no project yet."""

from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from ..errors import UsageError
from ..project import Project
from ..settings import SETTINGS_FILE, WarehouseSettings, warehouse_from_environment

URL_VARIABLE = "CHURN_WAREHOUSE__URL"


def warehouse_settings(folder: Path, url: str | None) -> WarehouseSettings:
    """--url wins, then the environment, then churn.toml, then the default."""
    if not url:
        return _configured(folder)
    with suppress(UsageError, sa.exc.ArgumentError, ValueError):
        # What is set for one server, such as a key for its login, must not go to another.
        configured = _configured(folder)
        if "url" not in configured.model_fields_set or _server(configured.url) == _server(url):
            return configured.model_copy(update={"url": url})
    return WarehouseSettings(url=url)


def _configured(folder: Path) -> WarehouseSettings:
    if (folder / SETTINGS_FILE).exists():
        return Project.open(folder).settings.warehouse
    return warehouse_from_environment()


def _server(url: str) -> tuple[object, ...]:
    parsed = sa.make_url(url)
    return parsed.get_backend_name(), parsed.host, parsed.port
