"""Chart geometry. Positions are percentages of the plot, so that labels keep their size at any width."""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[tuple[float, str]]

    @classmethod
    def covering(cls, values: Iterable[float], write: Callable[[float], str]) -> Self:
        """From zero or below to past the largest value, in at most five round steps."""
        ends = [0, *values]
        low, high = min(ends), max(ends) if any(ends) else 1
        magnitude = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(size * magnitude for size in (1, 2, 2.5, 5, 10) if size * magnitude * 5.001 >= high - low)
        steps = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
        return cls(steps[0] * step, steps[-1] * step, [(n * step, write(n * step)) for n in steps])

    @classmethod
    def of_dates(cls, first: dt.date, last: dt.date) -> Self:
        """Its values are dates' ordinals."""
        span = (last - first).days
        days = sorted({first + dt.timedelta(days=round(span * third / 3)) for third in range(4)})
        ticks = [(float(d.toordinal()), f"{d:%b %Y}" if span > 180 else f"{d.day} {d:%b}") for d in days]
        margin = 0 if span else 1
        return cls(first.toordinal() - margin, last.toordinal() + margin, ticks)

    def percent(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


@dataclass(frozen=True)
class Series:
    name: str
    style: str  # a class in report.css
    points: Sequence[Point]
    line: bool = True
    dots: bool = False


@dataclass(frozen=True)
class Bar:
    style: str
    left: float
    right: float
    bottom: float
    top: float
    tip: str


@dataclass(frozen=True)
class Plot:
    description: str
    x_title: str
    x: Axis
    y: Axis
    series: Sequence[Series] = field(default_factory=list)
    bars: Sequence[Bar] = field(default_factory=list)
    band: Sequence[Point] = field(default_factory=list)  # the outline of the first series' interval

    def across(self, value: float) -> float:
        return self.x.percent(value)

    def down(self, value: float) -> float:
        return round(100 - self.y.percent(value), 2)
