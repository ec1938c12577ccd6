"""The [schedule] and [alerts] tables of churn.toml."""

from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from ..section import Section

_WEEK_IN_MINUTES = 7 * 24 * 60


class ScheduleSettings(Section):
    timezone: str = "UTC"
    score: str = "0 2 * * *"
    retrain: str | None = None
    time_limit_minutes: float = Field(120, gt=0, le=_WEEK_IN_MINUTES)
    retrain_time_limit_minutes: float = Field(480, gt=0, le=_WEEK_IN_MINUTES)
    deadline_minutes: float = Field(240, ge=0, le=_WEEK_IN_MINUTES)
    retry_seconds: float = Field(60, gt=0, le=86_400)
    catch_up_days: int = Field(14, ge=0, le=366)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone. Use a name like Europe/Berlin or UTC") from None
        return name

    @field_validator("retrain", mode="before")
    @classmethod
    def _blank_is_off(cls, line: object) -> object:
        return None if line == "" else line

    @field_validator("score", "retrain")
    @classmethod
    def _crontab_line(cls, line: str | None) -> str | None:
        from .crontab import Crontab  # late, because every command reads the settings

        try:
            if line is not None:
                Crontab(line, "UTC")
        except ValueError as error:
            raise ValueError(f"{line!r} is not a crontab line like '30 2 * * *': {error}") from None
        return line


class AlertSettings(Section):
    urls: tuple[str, ...] = ()
    timeout_seconds: float = Field(20, gt=0, le=600)

    @field_validator("urls")
    @classmethod
    def _look_like_urls(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        if not all("://" in url for url in urls):
            raise ValueError("each must be a webhook's https:// URL, or an Apprise URL such as mailtos://...")
        return urls
