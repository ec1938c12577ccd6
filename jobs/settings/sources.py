"""A [sources.NAME] table of churn.toml: rows of the warehouse, and what their columns mean."""

from typing import Literal, Self

from pydantic import Field, model_validator

from .section import Section

TimeType = Literal[
    "date", "timestamp", "zoned_timestamp", "text_date", "epoch_seconds", "epoch_milliseconds", "yyyymmdd"
]
ColumnType = Literal["number", "boolean", "text", "key"] | TimeType
Kind = Literal["events", "subscriptions", "versions", "attributes"]


class Join(Section):
    """Another table, whose `key` equals the column `on`. It adds its `columns` to each row."""

    table: str
    on: str
    key: str
    columns: tuple[str, ...] = ()
    time: str | None = None  # when its rows begin to exist
    time_type: TimeType = "timestamp"


class OwnFeature(Section):
    sql: str
    description: str = ""
    unit: str = ""


class Source(Section):
    table: str | None = None
    select: str | None = None
    where: str | None = None
    id: str
    time: str | None = None
    start: str | None = None
    end: str | None = None
    valid_from: str | None = None
    valid_to: str | None = None
    amount: str | None = None
    cancellations: bool = False
    refunds_are_activity: bool = False
    grace_days: int = Field(0, ge=0, le=366)
    term_days: float = Field(30.44, gt=0)
    known_at: str | None = None
    max_lag_days: int | None = Field(None, ge=0, le=3660)
    prefix: str = ""
    columns: tuple[str, ...] = ()
    joins: tuple[Join, ...] = ()
    types: dict[str, ColumnType] = Field(default_factory=dict)
    levels: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    features: dict[str, OwnFeature] = Field(default_factory=dict)

    @property
    def kind(self) -> Kind:
        if self.time:
            return "events"
        return "subscriptions" if self.start else "versions" if self.valid_from else "attributes"

    @property
    def dated_by(self) -> str | None:
        return self.time or self.start or self.valid_from

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        untyped = [column for column in self.columns if column not in self.types]
        problems = {
            "give either table or select": bool(self.table) == bool(self.select),
            "give only one of time, start and valid_from": (
                sum(map(bool, (self.time, self.start, self.valid_from))) > 1
            ),
            "end needs start": self.end and not self.start,
            "valid_to needs valid_from": self.valid_to and not self.valid_from,
            "cancellations and known_at need time": (self.cancellations or self.known_at) and not self.time,
            "amount needs time or start": self.amount and not (self.time or self.start),
            "features need time, start or valid_from": self.features and not self.dated_by,
            f"types does not say what {', '.join(untyped)} holds": untyped,
        }
        if found := [problem for problem, applies in problems.items() if applies]:
            raise ValueError("; ".join(found))
        return self
