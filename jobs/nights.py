"""The published nights: finding them, and removing them on request or with age."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from .errors import UsageError
from .project import Project
from .runs import job_lock, recorded_run


def published_from(project: Project, date: dt.date) -> Sequence[Any]:
    """The rows of churn_published on and after a date, oldest first."""
    published = project.tables.published
    return project.warehouse.rows(
        sa.select(published).where(published.c.score_date >= date).order_by(published.c.score_date)
    )


def latest_night(project: Project, before: dt.date = dt.date.max) -> Any:
    """The newest row of churn_published before a date, or None."""
    published = project.tables.published
    return project.warehouse.row(
        sa.select(published)
        .where(published.c.score_date < before)
        .order_by(published.c.score_date.desc())
        .limit(1)
    )


def delete_night(project: Project, connection: sa.Connection, date: dt.date) -> None:
    """Remove what was published for a date. Its runs, its contacts and its realised figures stay on record."""
    for table in project.tables.metadata.tables.values():
        if "score_date" in table.primary_key.columns and table is not project.tables.performance:
            connection.execute(table.delete().where(table.c.score_date == date))


def remember_contacts(project: Project, connection: sa.Connection, date: dt.date) -> None:
    """Before a live date's flags go: the team may have acted on them."""
    flags, replaced = project.tables.flags, project.tables.replaced_flags
    known = sa.exists().where(replaced.c.flagged_on == date, replaced.c.customer_id == flags.c.customer_id)
    chosen = chosen_on(project, [date]).add_columns(flags.c.score_date).where(~known)
    connection.execute(replaced.insert().from_select(["customer_id", "flagged_on"], chosen))


def chosen_on(project: Project, dates: list[dt.date]) -> sa.Select[*tuple[Any, ...]]:
    """The control group cools down too, so that it stays like the flagged."""
    flags = project.tables.flags
    return sa.select(flags.c.customer_id).where(
        flags.c.score_date.in_(dates), flags.c.status.in_(["flagged", "control"])
    )


def mark_open_nights(project: Project, connection: sa.Connection) -> None:
    """Done here, because date arithmetic in a view would need one version for each engine."""
    published = project.tables.published
    if latest := connection.scalar(sa.select(sa.func.max(published.c.score_date))):
        recent = published.c.score_date > latest - dt.timedelta(project.settings.retention.open_days)
        connection.execute(published.update().values(is_open=sa.and_(published.c.live, recent)))


def unpublish(project: Project, date: dt.date, *, contacted: bool = True) -> None:
    """Unless nobody was `contacted` from its list, they keep their cooldown and their place in the campaign."""
    tables = project.tables
    with job_lock(project, "score") as lock:
        night = next((night for night in published_from(project, date) if night.score_date == date), None)
        if night is None:
            raise UsageError(f"{date} is not published.")
        with (
            recorded_run(project, lock, job="unpublish", date=date) as run,
            project.warehouse.transaction() as connection,
        ):
            if not contacted or date > project.today():
                connection.execute(tables.campaign.delete().filter_by(entered_on=date))
                connection.execute(tables.replaced_flags.delete().filter_by(flagged_on=date))
            elif night.live:
                remember_contacts(project, connection, date)
            delete_night(project, connection, date)
            connection.execute(tables.performance.delete().filter_by(score_date=date))
            mark_open_nights(project, connection)
            run.succeed(connection)


def prune(project: Project) -> None:
    """Apply history.keep_days to the tables that have a row per customer."""
    settings, tables = project.settings.history, project.tables
    if settings.keep_days is None:
        return
    nights = published_from(project, dt.date.min)
    latest = min(nights[-1].score_date, project.today())  # a mistyped year must not age everything at once
    cutoff = latest - dt.timedelta(settings.keep_days)
    month_ends = {(night.score_date.year, night.score_date.month): night.score_date for night in nights}
    spared = set(month_ends.values()) if settings.keep_month_ends else set()
    expired = [
        night.score_date for night in nights if night.score_date <= cutoff and night.score_date not in spared
    ]

    retention = project.settings.retention
    needed_from = latest - dt.timedelta(max(retention.cooldown_days, retention.open_days))
    old_flags = [] if settings.keep_flags else [date for date in expired if date < needed_from]
    unpruned = {night.score_date for night in nights if not night.pruned}.intersection(expired)
    old_runs = sa.select(tables.runs.c.run_id).where(tables.runs.c.score_date <= cutoff)
    with project.warehouse.transaction() as connection:
        for table, dates in (
            (tables.scores, unpruned),
            (tables.reasons, unpruned),
            (tables.flags, old_flags),
        ):
            if dates:
                connection.execute(table.delete().where(table.c.score_date.in_(dates)))
        if not settings.keep_flags:
            replaced = tables.replaced_flags
            connection.execute(replaced.delete().where(replaced.c.flagged_on < min(cutoff, needed_from)))
        connection.execute(tables.rejected.delete().where(tables.rejected.c.run_id.in_(old_runs)))
        if unpruned:
            published = tables.published
            connection.execute(
                published.update().where(published.c.score_date.in_(unpruned)).values(pruned=True)
            )


def drifted_features(project: Project, night: Any) -> list[str]:
    drift = project.tables.drift
    select = sa.select(drift.c.feature).where(drift.c.run_id == night.run_id, drift.c.drifted)
    return [row.feature for row in project.warehouse.rows(select.order_by(drift.c.psi.desc()))]


def newly_drifted(project: Project, date: dt.date) -> list[str]:
    """Drift that lasts is news once. A date that is not the latest is no news at all."""
    night, before = latest_night(project), latest_night(project, before=date)
    if night.score_date != date:
        return []
    known = drifted_features(project, before) if before else []
    return [feature for feature in drifted_features(project, night) if feature not in known]
