"""The [schedule] and [alerts] tables of churn.toml."""

from ..section import Section


class ScheduleSettings(Section):
    timezone: str = "UTC"


class AlertSettings(Section):
    urls: tuple[str, ...] = ()
