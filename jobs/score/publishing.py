"""Where a date falls among those already published, and publishing or withdrawing it."""

import datetime as dt
from collections.abc import Sequence

from ..console import log
from ..errors import UsageError
from ..project import Project
from ..retention.campaign import campaign_of
from ..snapshot.extract import Snapshot
from ..snapshot.scratch import Relation
from ..store.records import CampaignMember, Model, Night
from ..store.runs import OpenRun
from ..store.tables import Record
from ..warehouse.types import now
from .night_tables import night_tables

_LISTED = "(FROM decisions WHERE status IN ('flagged', 'control'))"
_ENTRANTS = f"""
SELECT $campaign AS campaign, customer_id, $date AS entered_on, status AS arm, $share::DOUBLE AS control_share
FROM {_LISTED} ANTI JOIN members USING (customer_id)
ORDER BY customer_id
"""


def is_due(project: Project, date: dt.date, *, replace: bool, skip_published: bool) -> bool:
    dates = [night.score_date for night in project.store.nights.all()]
    if date in dates and not replace:
        if skip_published:
            log.info("%s is already published.", date)
            return False
        if date != dates[-1]:
            raise UsageError(
                f"{date} is already published, and is not the latest date. Add --replace to redo it."
            )
    if date > project.today():
        log.warning("%s is in the future. churn_current will show it until then, or `churn unpublish`.", date)
    elif dates and dates[-1] > project.today():
        log.warning(
            "churn_current shows %s, which is in the future. `churn unpublish` removes it.", dates[-1]
        )
    return True


def refuse_other_data_for_a_past_date(project: Project, snapshot: Snapshot) -> None:
    """A query that cannot look back may replace a past date only with the data that the date had."""
    night = project.store.nights.on(snapshot.date)
    if not night:
        return
    age = (project.today() - max(night.score_date, night.published_at.date())).days
    if (
        _is_latest(project, snapshot.date)
        and not night.evaluated
        and age <= project.settings.checks.max_lag_days
    ):
        return  # the latest night, scored again after a fix
    same_data = night.fingerprint == snapshot.fingerprint or (night.data_date or False) == snapshot.data_date
    if not (same_data or project.queries.looks_back):
        raise UsageError(
            f"Replacing {snapshot.date} needs sql/snapshot.sql to use :score_date. "
            "As it is, it would put today's data under that date. Score today's date instead."
        )


def count_withdrawn(project: Project, date: dt.date, decisions: Relation) -> int:
    """Customers on the live list that this date has already, who are not on the new one."""
    night, scratch = project.store.nights.on(date), decisions.scratch
    if not (night and night.live):
        return 0
    old = scratch.table(project.store.contacts.listed_on(date))
    return scratch.query(
        f"FROM old ANTI JOIN {_LISTED} USING (customer_id)", old=old, decisions=decisions
    ).count()


def publish(
    project: Project,
    run: OpenRun,
    snapshot: Snapshot,
    scores: Relation,
    decisions: Relation,
    model: Model,
    *records: Sequence[Record],
    backfill: bool,
) -> dict[str, int]:
    """`records` are further rows of the night, a list for each table. Returns the count of each status."""
    store, retention, date, query = (
        project.store,
        project.settings.retention,
        snapshot.date,
        snapshot.scratch.query,
    )
    statuses = dict(query("SELECT status, count(*) FROM decisions GROUP BY 1", decisions=decisions).rows())
    replaced, is_tonight = store.nights.on(date), not backfill and _is_latest(project, date)
    live = is_tonight and date >= (retention.campaign_start or date)
    earlier_campaign = replaced.campaign if replaced and not is_tonight else None
    night = Night(
        score_date=date,
        run_id=run.id,
        model_version=model.model_version,
        published_at=now(),
        data_date=snapshot.data_date,
        customers=snapshot.rows_accepted,
        flagged=statuses.get("flagged", 0),
        opted_out=snapshot.opted_out,
        typical_value=snapshot.typical_value,
        live=live,
        campaign=campaign_of(project.settings) if live else earlier_campaign,
        fingerprint=snapshot.fingerprint,
        evaluated=False,
        pruned=False,
        held_out_auc=model.auc,
    )
    tables = night_tables(snapshot, scores, decisions, model, run.id)
    if live and night.campaign:
        members = snapshot.scratch.table([store.contacts.members("customer_id", campaign=night.campaign)])
        entry = {"campaign": night.campaign, "date": date, "share": retention.control_share}
        tables[CampaignMember] = query(_ENTRANTS, decisions=decisions, members=members, **entry)
    batches = {kind: rows.batches() for kind, rows in tables.items()}
    store.nights.publish(run, night, batches, records, snapshot.rows_rejected, retention=retention)
    return statuses


def unpublish(project: Project, date: dt.date, *, contacted: bool = True) -> None:
    """Unless nobody was `contacted` from its list, they keep their cooldown and their place in the campaign."""
    store, retention = project.store, project.settings.retention
    with store.runs.lock("score") as lock:
        if not (night := store.nights.on(date)):
            raise UsageError(f"{date} is not published.")
        with store.runs.record(lock, "unpublish", date) as run:
            keep_contacts = contacted and date <= project.today()
            store.nights.unpublish(run, night, keep_contacts=keep_contacts, retention=retention)


def _is_latest(project: Project, date: dt.date) -> bool:
    latest = project.store.nights.latest()
    return latest is None or latest.score_date <= date
