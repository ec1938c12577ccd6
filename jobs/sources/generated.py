"""Puts a population and its features together, as the snapshot, training or outcomes query."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing

import sqlalchemy as sa

from churn_models.data.frames import normalise

from ..errors import UsageError
from ..settings import Settings
from ..settings.sources import Source
from ..warehouse.connection import Warehouse
from ..warehouse.queries import Query
from .attributes import attribute_features, own_features, version_features
from .columns import require_columns
from .definitions import Definitions
from .events import event_features
from .population import population
from .rows import Rows, day_number
from .statement import Expr, Stage, Statement, Step, raw, rows_from, select_text, spell
from .subscriptions import subscription_features
from .timeline import Catalog, Feature

_FEATURES = {
    "events": event_features,
    "subscriptions": subscription_features,
    "versions": version_features,
    "attributes": attribute_features,
}


class Builder:
    """One query. `rows` is its FROM, which has the `customer` and `day` that features are joined on."""

    def __init__(
        self, sql: Statement, settings: Settings, customers: Step, rows: Step, customer: Expr, day: Expr
    ) -> None:
        self.sql, self.settings, self.customers = sql, settings, customers
        self._rows, self._customer, self._day = rows, customer, day
        self._steps: list[Step] = []
        self.first_columns: list[str] = []

    @classmethod
    def on_dates(cls, warehouse: Warehouse, settings: Settings, dates: Sequence[dt.date]) -> "Builder":
        """The customers come from data.source."""
        sql, data = Statement(warehouse, dates), settings.data
        step = population(sql, settings)
        builder = cls(sql, settings, step, step, step["customer"], step["snapshot_day"])
        date = sql.named(sql.date(step["snapshot_day"]), data.date or "")
        builder.first_columns = [sql.named(step["customer"], data.id), date]
        return builder

    @classmethod
    def on_query(cls, warehouse: Warehouse, settings: Settings, query: Query) -> "Builder":
        """The customers and their dates are the rows of a query of the user's, which has no parameters left."""
        sql, data = Statement(warehouse), settings.data
        with closing(
            warehouse.stream(Query(query.name, f"SELECT * FROM ({query.text}) AS t WHERE 1 = 0"))
        ) as rows:
            header = next(rows)
        positions = require_columns(header, query.name, {data.id: "data.id", data.date or "": "data.date"})
        id_field, date_field = (header.schema.field(positions[name or ""]) for name in (data.id, data.date))
        own = sql.step("your_rows", f"From {query.name}.", Stage.SOURCES, query.text)
        customer = own[warehouse.quote(id_field.name)]
        if any(source.types.get(source.id) == "text" for source in settings.sources.values()):
            customer = spell(sql.dialect.text_key, customer)
        is_zoned = getattr(date_field.type, "tz", None)
        column = f"{own.name}.{warehouse.quote(date_field.name)}"
        day = day_number(sql.dialect, column, "zoned_timestamp" if is_zoned else "timestamp")
        body = rows_from(own.table).distinct()
        step = sql.step(
            "customers", "Their ids and dates.", Stage.POPULATION, body, customer=customer, snapshot_day=day
        )
        builder = cls(sql, settings, step, own, customer, day)
        builder.first_columns = [f"{own.name}.*"]
        return builder

    def features(self, sources: Mapping[str, Source], horizon_days: int | None) -> dict[str, Feature]:
        data, found = self.settings.data, dict[str, Feature]()
        owners = {normalise(name or ""): "[data]" for name in (data.id, data.label, data.date)}
        for name, source in sources.items():
            catalog = Catalog(
                Rows(self.sql, name, source), self.customers, horizon_days or 0, name == data.source
            )
            _FEATURES[source.kind](catalog)
            own_features(catalog)
            for feature in catalog.features:
                if normalise(feature) in owners:
                    raise UsageError(
                        f"{name} and {owners[normalise(feature)]} both give a column {feature!r}. "
                        f"Set a prefix under [sources.{name}]."
                    )
                owners[normalise(feature)] = name
            found |= catalog.features
            self._steps += catalog.steps
        return found

    def snapshot(self, model: Definitions | None, wanted: Collection[str] | None) -> str:
        """With a model, only the `wanted` columns, and its own as it was trained on them."""
        features = self._declared()
        if model:
            kept = self.features(model.changed_sources(self.settings), model.horizon_days)
            features |= {name: feature for name, feature in kept.items() if name in model.features}
        names = set(map(normalise, features if wanted is None else wanted))
        return self._write({name: one.value for name, one in features.items() if normalise(name) in names})

    def training(self, champion: Definitions | None) -> str:
        columns = {name: feature.value for name, feature in self._declared().items()}
        if champion:
            kept = self.features(champion.changed_sources(self.settings), champion.horizon_days)
            columns |= {alias: kept[name].value for name, alias in champion.aliases(self.settings).items()}
        return self._write(columns | self._label())

    def outcomes(self) -> str:
        self.first_columns = self.first_columns[:1]
        return self._write(self._label())

    def beside(self, step: Step, values: Mapping[str, Expr]) -> str:
        """The customers and dates, with values from one step."""
        self._steps.append(step)
        return self._write(values)

    def _declared(self) -> dict[str, Feature]:
        return self.features(self.settings.sources, self.settings.data.horizon_days)

    def _label(self) -> dict[str, Expr]:
        data = self.settings.data
        return {data.label: self.customers["churned"]} if data.source else {}

    def _write(self, values: Mapping[str, Expr]) -> str:
        columns = [*self.first_columns, *(self.sql.named(value, name) for name, value in values.items())]
        read = "\n".join(columns)
        origin: sa.FromClause = self._rows.table
        steps = self._steps if self._rows is self.customers else [self.customers, *self._steps]
        for step in steps:
            if f"{step.name}." in read:
                same = [step["customer"] == self._customer]
                same += [step["snapshot_day"] == self._day] * ("snapshot_day" in step.columns)
                origin = origin.outerjoin(step.table, sa.and_(*same))
        text = select_text(rows_from(origin), columns)
        return self.sql.write(text.replace(" LEFT OUTER JOIN _", "\nLEFT OUTER JOIN _"))


def catalog_of(warehouse: Warehouse, settings: Settings) -> dict[str, Feature]:
    """Every feature that the sources offer. It reads nothing from the warehouse."""
    sql = Statement(warehouse)
    nobody = sql.step("customers", "", Stage.POPULATION, "")
    builder = Builder(sql, settings, nobody, nobody, raw(""), raw(""))
    return builder.features(settings.sources, settings.data.horizon_days)


def some_ids(warehouse: Warehouse, settings: Settings) -> str:
    """Enough of data.source's ids to tell their type."""
    name = settings.data.source or ""
    rows = Rows(Statement(warehouse), name, settings.sources[name])
    return select_text(rows.select().limit(1000), [rows.sql.named(rows.customer, settings.data.id)])
