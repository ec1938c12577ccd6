"""The one place where rows meet snapshot dates. A snapshot sees only the days strictly before it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from churn_models.data.words import capitalised

from .rows import Rows
from .statement import Expr, Stage, Statement, Step, rows_from, slug, unused, when
from .wording import Nouns


@dataclass(frozen=True)
class Feature:
    """`Described` says what the words are for."""

    name: str
    description: str
    unit: str
    source: str
    value: Expr
    is_overwritable: bool = False  # the warehouse keeps only today's value
    label: str = ""
    topic: str = ""
    templates: tuple[str, ...] = ()


class Timeline:
    """Totals of a step's rows for each customer and snapshot. The step has a customer and a day_number."""

    def __init__(
        self, sql: Statement, name: str, rows: Step, population: Step, within_days: int | None = None
    ) -> None:
        self.rows, self.customer, self.day = rows, rows["customer"], rows["day_number"]
        self._ordered = ordered = sql.step(
            f"{name}_ordered",
            "The same rows, with what comes before and after each.",
            Stage.FEATURES,
            rows_from(rows.table),
            customer=self.customer,
            day_number=self.day,
        )
        snapshot_day = population["snapshot_day"]
        visible = [ordered["customer"] == population["customer"], ordered["day_number"] < snapshot_day]
        if within_days:
            visible.append(ordered["day_number"] >= snapshot_day - within_days)
        self.seen = seen = sql.step(
            f"{name}_seen",
            "What each snapshot sees: only the days before it.",
            Stage.FEATURES,
            rows_from(population.table.join(ordered.table, sa.and_(*visible))),
            customer=population["customer"],
            snapshot_day=snapshot_day,
            days_ago=snapshot_day - ordered["day_number"],
        )
        self.days_ago, self.snapshot_day = seen["days_ago"], seen["snapshot_day"]
        self.totals = sql.step(
            f"{name}_totals",
            "One row per customer and snapshot.",
            Stage.FEATURES,
            rows_from(seen.table, grouped_by=2),
            customer=seen["customer"],
            snapshot_day=self.snapshot_day,
        )

    def measure(self, name: str, value: Expr) -> Expr:
        """A value from the source's rows, for use in `total`."""
        return self.carry(name, self.rows.add(name, value))

    def carry(self, name: str, value: Expr) -> Expr:
        """A value from the step's columns, such as a window over them, for use in `total`."""
        return self.seen.add(name, self._ordered.add(name, value))

    def is_newest(self, name: str, *order: Expr, apart: Expr | None = None) -> Expr:
        """Whether a row is the customer's last before the snapshot, among those with the same `apart`."""
        following = self.carry(name, self.following(*order, apart=apart))
        return sa.func.coalesce(following, self.snapshot_day) >= self.snapshot_day

    def following(self, *order: Expr, apart: Expr | None = None) -> Expr:
        """The day of the customer's next row. It may be after the snapshot, and must then count as none."""
        partition = [self.customer] if apart is None else [self.customer, apart]
        return sa.func.lead(self.day).over(partition_by=partition, order_by=[self.day, *order])

    def total(self, name: str, aggregate: Expr) -> Expr:
        return self.totals.add(name, aggregate)

    def sum(self, name: str, value: Any, days: int | None = None) -> Expr:
        """Over the last `days`, or all time. It is 0 for a customer with no rows."""
        summed = when(self.days_ago <= days, value) if days else value
        return sa.func.coalesce(
            self.total(f"{name}_{days}d" if days else f"{name}_all", sa.func.sum(summed)), 0
        )


@dataclass
class Catalog:
    """The features of one source, and the steps that the final SELECT must join to get them."""

    rows: Rows
    population: Step
    horizon_days: int
    decides_churn: bool
    features: dict[str, Feature] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)

    def timeline(self, name: str, rows: Step, within_days: int | None = None) -> Timeline:
        timeline = Timeline(self.rows.sql, name, rows, self.population, within_days)
        self.steps.append(timeline.totals)
        return timeline

    @cached_property
    def nouns(self) -> Nouns:
        return Nouns.of(self.rows.name, self.rows.source)

    @property
    def silence(self) -> str:
        """Starts each template which says that the source has had no rows lately."""
        return f"{{#{self.full_name('silence')}}}"

    def full_name(self, name: str) -> str:
        return slug(self.rows.source.prefix + name)

    def add(
        self,
        name: str,
        description: str,
        unit: str,
        value: Expr,
        topic: str = "",
        *templates: str,
        label: str = "",
    ) -> Expr:
        """The label is the description unless it is given. With no template, a sentence is "Label: value"."""
        self.add_as(self.full_name(name), description, unit, value, topic, *templates, label=label)
        return value

    def add_as(
        self,
        name: str,
        description: str,
        unit: str,
        value: Expr,
        topic: str = "",
        *templates: str,
        label: str = "",
        overwritable: bool = False,
    ) -> None:
        name, source = unused(name, self.features), self.rows.name
        words = capitalised(label or description), topic and f"{source}: {topic}", templates
        self.features[name] = Feature(name, description, unit, source, value, overwritable, *words)
