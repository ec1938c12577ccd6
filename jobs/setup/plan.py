"""What `churn init` is asked for, and what it will write."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Any

from ..settings import CheckSettings
from ..sources.feeds import gaps_between


@dataclass(frozen=True, kw_only=True)
class Request:
    """The command's options. Columns are named as the user typed them."""

    table: str
    id: str
    label: str | None = None
    positive: str | None = None
    date: str | None = None
    treatment: str | None = None
    event_time: str | None = None
    start: str | None = None
    end: str | None = None
    amount: str | None = None
    features: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    joins: tuple[str, ...] = ()
    where: str | None = None
    horizon_days: int | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    settings: dict[str, dict[str, Any]]  # for churn.toml, by section
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    queries: dict[str, str] = field(default_factory=dict)  # by file name
    notes: list[str] = field(default_factory=list)
    newest: dt.date | None = None


def lag_settings(days: list[dt.date]) -> dict[str, dict[str, Any]]:
    """Allow the source its usual pauses, such as the week between two snapshots, and two days' delay."""
    gaps = sorted(gaps_between(days[-200:]))
    if not gaps:
        return {}
    usual = gaps[int(0.95 * (len(gaps) - 1))]  # not the longest, which may be an outage
    allowed = min((31 if 28 <= usual < 31 else usual) + 2, 3660)
    return {"checks": {"max_lag_days": allowed}} if allowed > CheckSettings().max_lag_days else {}
