"""The tables of churn.toml, typed. docs/reference/settings.md describes each key."""

import datetime as dt
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from .crontab import Crontab
from .section import Section
from .sources import Source
from .wording import Wording

DEFAULT_URL = "sqlite:///warehouse.db"
_WEEK_IN_MINUTES = 7 * 24 * 60


class WarehouseSettings(Section):
    url: str = DEFAULT_URL
    schema_name: str | None = Field(None, alias="schema")
    connect_args: dict[str, Any] = Field(default_factory=dict)


class StateSettings(WarehouseSettings):
    url: str = ""

    @model_validator(mode="after")
    def _options_need_a_url(self) -> Self:
        if not self.url and (self.schema_name or self.connect_args):
            raise ValueError("schema and connect_args need url")
        return self


class DataSettings(Section):
    source: str | None = None
    id: str
    label: str
    positive: str = "true"
    date: str | None = None
    horizon_days: int | None = Field(None, gt=0, le=3660)
    value_days: int | None = Field(None, gt=0, le=3660)
    treatment: str | None = None
    exclude: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    level_map: dict[str, dict[str, str]] = Field(default_factory=dict)

    @field_validator("positive", mode="before")
    @classmethod
    def _boolean_as_text(cls, value: object) -> object:
        return str(value).lower() if isinstance(value, bool) else value if value != "" else "true"

    @model_validator(mode="after")
    def _dates_need_a_horizon(self) -> Self:
        if self.date and not self.horizon_days:
            raise ValueError("date needs horizon_days, the days it takes for a row's label to be known")
        return self


class ModelSettings(Section):
    preset: Literal["default", "paper"] = "default"
    resampling: Literal["auto", "smoteenn", "none"] = "auto"
    trials: int | None = Field(None, ge=0)
    epochs: int | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**31)
    max_training_rows: int | None = Field(None, ge=100)
    store: str = "models"


class CheckSettings(Section):
    max_rejected_share: float = Field(0.01, ge=0, lt=1)
    max_row_drop: float = Field(0.25, ge=0, le=1)
    max_lag_days: int = Field(3, ge=0, le=3660)


class RetentionSettings(Section):
    customer_value: Annotated[float | str | None, Field(union_mode="left_to_right")] = None
    offer_cost: float | None = Field(None, ge=0)
    acceptance_rate: float | None = Field(None, gt=0, le=1)
    max_contacts: int | None = Field(None, ge=0)
    budget_period: Literal["night", "week", "month"] = "night"
    explore_share: float = Field(0.05, ge=0, lt=1)
    cooldown_days: int = Field(0, ge=0, le=3660)
    control_share: float = Field(0, ge=0, lt=1)
    control_salt: str | None = None
    campaign_start: dt.date | None = None
    do_not_contact: str | None = None
    hidden_reasons: tuple[str, ...] = ()
    pass_through: tuple[str, ...] = ()
    currency: str = Field("", max_length=10)
    open_days: int = Field(7, gt=0, le=366)

    @property
    def by_profit(self) -> bool:
        return self.offer_cost is not None

    def period_start(self, date: dt.date) -> dt.date:
        """The first day of the period whose budget a date spends. Weeks start on Monday."""
        days = {"night": 0, "week": date.weekday(), "month": date.day - 1}[self.budget_period]
        return date - dt.timedelta(days)

    def first_open(self, latest: dt.date) -> dt.date:
        """The first date whose flags are still open."""
        if self.budget_period == "night":
            return latest - dt.timedelta(self.open_days - 1)
        return self.period_start(latest)

    @model_validator(mode="after")
    def _a_period_needs_a_budget(self) -> Self:
        if self.budget_period != "night" and self.max_contacts is None:
            raise ValueError("budget_period needs max_contacts")
        return self


class MonitoringSettings(Section):
    segments: tuple[str, ...] = ()
    drift_threshold: float = Field(0.2, gt=0)
    max_model_age_days: int = Field(180, gt=0)


class HistorySettings(Section):
    keep_days: int | None = Field(None, gt=0, le=36600)
    keep_month_ends: bool = True
    keep_flags: bool = True


class SparkSettings(Section):
    master: str = "local[*]"
    staging: str = ".churn/staging"
    conf: dict[str, str | bool] = Field(default_factory=dict)
    extract_partitions: int = Field(1, ge=1, le=1024)
    extract_key: str | None = None

    @field_validator("staging")
    @classmethod
    def _as_path(cls, staging: str) -> str:
        return staging.removeprefix("file://")

    @property
    def uses_connect(self) -> bool:
        return self.master.startswith("sc://")

    @property
    def stages_remotely(self) -> bool:
        return "://" in self.staging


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


class Settings(Section):
    name: str = Field(min_length=1, max_length=100)
    warehouse: WarehouseSettings = WarehouseSettings()
    state: StateSettings = StateSettings()
    data: DataSettings
    model: ModelSettings = ModelSettings()
    checks: CheckSettings = CheckSettings()
    retention: RetentionSettings = RetentionSettings()
    monitoring: MonitoringSettings = MonitoringSettings()
    history: HistorySettings = HistorySettings()
    spark: SparkSettings = SparkSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    alerts: AlertSettings = AlertSettings()
    sources: dict[str, Source] = Field(default_factory=dict)
    pass_through: dict[str, Source] = Field(default_factory=dict)
    reasons: dict[str, Wording] = Field(default_factory=dict)

    @property
    def estimates_value(self) -> bool:
        return bool(self.data.value_days) and self.retention.customer_value is None

    @property
    def has_value(self) -> bool:
        return self.estimates_value or self.retention.customer_value is not None

    @property
    def cancellations(self) -> str | None:
        return next((name for name, source in self.sources.items() if source.cancellations), None)

    @property
    def label_sources(self) -> dict[str, Source]:
        """The sources that say who is scored, and who churned."""
        return {name: self.sources[name] for name in (self.data.source, self.cancellations) if name}

    @model_validator(mode="after")
    def _profit_needs_a_value_a_cost_and_an_effect(self) -> Self:
        retention = self.retention
        has_effect = retention.acceptance_rate or self.data.treatment
        if (retention.by_profit or retention.acceptance_rate) and not (
            retention.by_profit and self.has_value and has_effect
        ):
            raise ValueError(
                "retention: ranking by profit needs customer_value (or data.value_days), offer_cost and "
                "acceptance_rate together"
            )
        return self

    @property
    def passed_through(self) -> list[str]:
        """The columns that are never features, also under their sources' prefixes."""
        names = [
            *self.retention.pass_through,
            *(n for one in self.pass_through.values() for n in one.columns),
        ]
        prefixes = {"", *(source.prefix for source in self.sources.values())}
        return sorted({prefix + name for prefix in prefixes for name in names})

    @model_validator(mode="after")
    def _pass_through_columns_give_no_features(self) -> Self:
        """They move from a source to [pass_through]. One that a setting asks of the snapshot is in both."""
        retention, passed = self.retention, set(map(str.casefold, self.passed_through))
        asked = [retention.customer_value, retention.do_not_contact, *retention.hidden_reasons, *self.reasons]
        needed = {str(name).casefold() for name in (*asked, *self.monitoring.segments)}
        declared = {name.casefold() for table in self.pass_through.values() for name in table.columns}
        for name, source in self.sources.items():
            moved = [column for column in source.columns if column.casefold() in passed]
            if new := tuple(column for column in moved if column.casefold() not in declared):
                self.pass_through[f"sources.{name}"] = source.model_copy(update={"columns": new})
            if gone := [column for column in moved if (source.prefix + column).casefold() not in needed]:
                kept = tuple(column for column in source.columns if column not in gone)
                self.sources[name] = source.model_copy(update={"columns": kept})
        return self

    @model_validator(mode="after")
    def _sources_fit_the_data(self) -> Self:
        main = self.sources.get(self.data.source or "")
        if self.data.source and not (main and (main.time or main.start) and not main.cancellations):
            raise ValueError("data.source must name a table under [sources] that has a time or a start")
        if self.sources and not self.data.date:
            raise ValueError("sources need data.date, so that their features can end before each row's date")
        if sum(source.cancellations for source in self.sources.values()) > bool(main):
            raise ValueError("only one source can hold cancellations, and only beside data.source")
        return self
