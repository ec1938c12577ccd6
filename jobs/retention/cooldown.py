"""Who was contacted recently: by sql/contacts.sql if there is one, and else by our own live flags."""

import datetime as dt
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from churn_models.data.frames import column_at
from churn_models.data.values import as_dates

from ..errors import UsageError
from ..settings import RetentionSettings
from ..sources.queries import Queries
from ..store import Store
from ..store.arrow import as_ids


def cooling_down(
    store: Store, queries: Queries, settings: RetentionSettings, date: dt.date
) -> Iterator[pa.Table]:
    """Ids contacted in the cooldown before `date`. Its own flags never count, so a re-run gives the same ones."""
    first, has_contacts = date - dt.timedelta(settings.cooldown_days), queries.has("contacts")
    # A budget pays for a customer once, whether or not the team has reached them yet.
    since = min(date if has_contacts else first, settings.period_start(date))
    yield from store.contacts.listed_between(
        max(since, settings.campaign_start or since), date - dt.timedelta(1)
    )
    if not (settings.cooldown_days and has_contacts):
        return
    listed_today = pa.concat_tables(store.contacts.listed_on(date))[0]
    for batch in queries.stream("contacts", score_date=date):
        ids = as_ids(column_at(batch, 0), store.id_type)
        days = as_dates(column_at(batch, 1)) if batch.num_columns > 1 else None
        if days is None or days.null_count + ids.null_count > batch[0].null_count + batch[1].null_count:
            raise UsageError(
                f"sql/contacts.sql must return the customer's {store.id_type} id, and then the date of the contact."
            )
        recent = pc.and_(pc.greater_equal(days, first), pc.less_equal(days, date))
        from_todays_list = pc.and_(pc.equal(days, date), pc.is_in(ids, listed_today))
        yield pa.table({"customer_id": ids.filter(pc.and_not(recent, from_todays_list)).drop_null()})
