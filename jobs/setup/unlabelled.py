"""Projects on a table with no label yet, which is derived from its events or its subscriptions."""

import datetime as dt

from ..errors import DataRefused
from ..settings import CheckSettings, Settings
from ..sources.calendar import read_feeds
from ..sources.generated import catalog_of
from ..sources.meaning import churn_meaning
from ..sources.spend import period_in_name
from ..warehouse.connection import Warehouse
from .add import as_toml_table, source_name
from .declare import Declaration, SourceRequest
from .plan import Plan, Request, lag_settings
from .survey import Survey

DEFAULT_SILENCE_DAYS = 90
DEFAULT_NOTICE_DAYS = 30
YEAR, LONGEST_VALUE_DAYS = 365, 3660
DATE, LABEL = "snapshot_date", "churned"


def default_value_days(horizon: int, span: int) -> int:
    """Whole horizons, within a year and a third of the history. At least two, to see who comes back."""
    return min(horizon * max(min(YEAR, span // 3) // horizon, 2), LONGEST_VALUE_DAYS)


def plan_unlabelled(warehouse: Warehouse, request: Request) -> Plan:
    wanted = SourceRequest(
        table=request.table,
        id=request.id,
        time=request.event_time,
        start=request.start,
        end=request.end,
        amount=request.amount,
        columns=request.features,
        skip=request.skip,
        joins=request.joins,
        where=request.where,
    )
    declared = Declaration(warehouse, wanted, {}, {"time": "--event-time"})
    name = source_name(declared.source) or declared.source.kind
    survey = Survey(warehouse, name, declared.source)
    source = survey.source
    horizon = request.horizon_days or (DEFAULT_SILENCE_DAYS if source.time else DEFAULT_NOTICE_DAYS)
    data = {"source": name, "id": source.id, "label": LABEL, "date": DATE, "horizon_days": horizon}
    sources = {name: as_toml_table(source)}
    settings = Settings.model_validate({"name": name, "data": data, "sources": sources})
    meaning = f"Churn means: {churn_meaning(settings)} (--horizon-days)."
    if source.time:
        meaning += " Customers seen within as many days are scored."
    elif not source.end:
        meaning = "With no --end, say who cancelled: `churn add TABLE --id COL --time COL --cancellations`."
    notes = [*survey.notes, *declared.notes, meaning]

    feed = read_feeds(warehouse, {name: source}, dt.date.today() + dt.timedelta(1))[name]
    if not feed.days:
        raise DataRefused(f"No row of {name} is dated today or earlier. Check the column that you named.")
    if strays := sum(count for day, count in feed.counts.items() if day > feed.end):
        notes.append(f"The data is taken to end on {feed.end}. Only {strays:,} rows are dated later.")
    # A horizon to learn from, one as a gap, and one for the validation labels.
    if (span := (feed.end - feed.days[0]).days) < 3 * horizon:
        notes.append(
            f"{name} spans {span} days, and training needs about {3 * horizon}. "
            "Load more history, or give a shorter --horizon-days."
        )
    if source.amount and survey.has_mixed_terms and not period_in_name(source):
        notes.append(
            f"No customer value is estimated: the terms differ in length, and {source.amount} does not say which "
            "period it pays for. Give --amount a column such as mrr or monthly_fee."
        )
    elif source.amount and not source.refunds_are_activity:  # or most amounts are negative, and not spend
        data["value_days"] = days = default_value_days(horizon, span)
        notes.append(
            f"A customer's value is the {source.amount} expected in {days} days if they stay, less that if they "
            "churn (data.value_days). Those with most value at risk come first on the list."
        )
    sections = {"data": data, **lag_settings(feed.days)}
    if (pause := feed.longest_pause or 0) > CheckSettings().max_lag_days:  # as for any other source
        sections["checks"] = {"max_lag_days": min(pause, 3660)}
    features = catalog_of(warehouse, settings)
    notes.append(
        f"It gives {len(features)} features. `churn add` adds other tables, and `churn sql` shows the queries."
    )
    return Plan(settings=sections, sources=sources, notes=notes, newest=feed.end)
