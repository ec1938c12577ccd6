"""Numbers and dates as a reader wants them. A missing one is a dash."""

import datetime as dt
import math
from collections.abc import Callable
from functools import wraps

from churn_models.reasons.units import with_currency

MISSING = "\N{EN DASH}"


def _or_dash(write: Callable[..., str]) -> Callable[..., str]:
    @wraps(write)
    def guarded(value: float | None, *options: int) -> str:
        return write(value, *options) if value is not None and math.isfinite(value) else MISSING

    return guarded


@_or_dash
def number(value: float, digits: int = 0) -> str:
    return f"{value:z,.{digits}f}"


@_or_dash
def percent(share: float, digits: int = 1) -> str:
    return f"{share:z.{digits}%}"


@_or_dash
def compact(value: float) -> str:
    """Three figures at most: 950, 12.4k, 3.1M."""
    rounded = float(f"{value:.3g}")
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(rounded) >= size:
            return f"{rounded / size:g}{suffix}"
    return f"{rounded:zg}"


def money(figure: str, currency: str) -> str:
    return figure if figure == MISSING else with_currency(figure, currency)


def day(date: dt.date | None) -> str:
    return f"{date.day} {date:%b %Y}" if date else MISSING
