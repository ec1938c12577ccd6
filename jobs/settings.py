"""churn.toml and its CHURN_SECTION__KEY overrides, typed. docs/reference/settings.md describes each key."""

import datetime as dt
import difflib
import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_origin

from pydantic import Field, ValidationError, field_validator, model_validator

from .errors import UsageError
from .scheduling.settings import AlertSettings, ScheduleSettings
from .section import Section

SETTINGS_FILE = "churn.toml"
DEFAULT_URL = "sqlite:///warehouse.db"


class WarehouseSettings(Section):
    url: str = DEFAULT_URL
    schema_name: str | None = Field(None, alias="schema")
    connect_args: dict[str, Any] = Field(default_factory=dict)


class DataSettings(Section):
    id: str
    label: str
    positive: str | None = None
    date: str | None = None
    horizon_days: int | None = Field(None, gt=0, le=3660)
    exclude: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    level_map: dict[str, dict[str, str]] = Field(default_factory=dict)

    @field_validator("positive", mode="before")
    @classmethod
    def _boolean_as_text(cls, value: object) -> object:
        return str(value).lower() if isinstance(value, bool) else value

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
    cooldown_days: int = Field(0, ge=0, le=3660)
    control_share: float = Field(0, ge=0, lt=1)
    control_salt: str | None = None
    campaign_start: dt.date | None = None
    do_not_contact: str | None = None
    hidden_reasons: tuple[str, ...] = ()
    open_days: int = Field(7, gt=0, le=366)

    @property
    def by_profit(self) -> bool:
        return self.offer_cost is not None

    @model_validator(mode="after")
    def _profit_needs_all_three(self) -> Self:
        offer = (self.offer_cost, self.acceptance_rate)
        if offer != (None, None) and None in (*offer, self.customer_value):
            raise ValueError(
                "ranking by profit needs customer_value, offer_cost and acceptance_rate together"
            )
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


class Settings(Section):
    name: str = Field(min_length=1, max_length=100)
    warehouse: WarehouseSettings = WarehouseSettings()
    data: DataSettings
    model: ModelSettings = ModelSettings()
    checks: CheckSettings = CheckSettings()
    retention: RetentionSettings = RetentionSettings()
    monitoring: MonitoringSettings = MonitoringSettings()
    history: HistorySettings = HistorySettings()
    spark: SparkSettings = SparkSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    alerts: AlertSettings = AlertSettings()


def read_settings(path: Path, environment: Mapping[str, str] = os.environ) -> Settings:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(
            f"There is no {path}. Run `churn init`, or name the folder with --project."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    return _with_environment(values, environment)


def warehouse_from_environment() -> WarehouseSettings:
    """For the commands that work before there is a churn.toml."""
    variables = {
        name: text for name, text in os.environ.items() if name.startswith("CHURN_WAREHOUSE__") and text
    }
    return _with_environment({"name": "none", "data": {"id": "id", "label": "label"}}, variables).warehouse


def _with_environment(values: dict[str, Any], environment: Mapping[str, str]) -> Settings:
    for variable, text in environment.items():
        if named := re.fullmatch(r"CHURN_([A-Z]+)__(\w+)", variable):
            section, key = named[1].lower(), named[2].lower()
            if isinstance(values.setdefault(section, {}), dict):
                values[section][key] = _from_environment(variable, text, _keys(section).get(key))
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = "; ".join(_describe(problem) for problem in error.errors())
        raise UsageError(f"In {SETTINGS_FILE} or the environment: {problems}.") from None


def _keys(section: str | None) -> dict[str, Any]:
    """The keys of a section, or of the top level, with their types."""
    model = Settings if section is None else _keys(None).get(section)
    fields = getattr(model, "model_fields", {})
    return {field.alias or name: field.annotation for name, field in fields.items()}


def _from_environment(variable: str, text: str, annotation: Any) -> Any:
    container = get_origin(annotation)
    if container is tuple and not text.lstrip().startswith("["):
        return [text] if text else []
    if container not in (tuple, dict):
        return text
    try:
        return json.loads(text)
    except ValueError:
        raise UsageError(f"{variable} must be JSON, as it sets a list or a table.") from None


def _describe(problem: Mapping[str, Any]) -> str:
    """One validation error, without the value, which may be a secret."""
    place = [str(part) for part in problem["loc"]]
    if problem["type"] != "extra_forbidden":
        return f"{'.'.join(place)}: {problem['msg'].removeprefix('Value error, ')}"
    close = difflib.get_close_matches(place[-1], _keys(place[0] if len(place) > 1 else None), n=1)
    return f"unknown setting {'.'.join(place)}" + (f" (did you mean {close[0]}?)" if close else "")
