"""Checks on the night as a whole: expectations/night.json and scores.json, and the figures that they judge."""

import datetime as dt
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import sqlalchemy as sa

from ..project import Project
from ..settings import RetentionSettings
from ..snapshot.extract import Snapshot
from ..snapshot.source import newest_loaded
from .engine import Check, Expectation, built_in_suite, judge, measure

RECENT_RUNS = 7
ROWS_TO_JUDGE_SPREAD = 30


def check_columns(required: Mapping[str, str], missing: Sequence[str]) -> list[Check]:
    suite: list[Expectation] = [
        {
            "type": "expect_column_to_exist",
            "kwargs": {"column": name},
            "meta": {
                "check": "exists",
                "cause": f"the column is missing from the snapshot, and {user} needs it",
            },
        }
        for name, user in required.items()
    ]
    header = pd.DataFrame(columns=[name for name in required if name not in missing])
    return [judge(*pair) for pair in zip(suite, measure(header, suite), strict=True)]


def check_night(project: Project, snapshot: Snapshot) -> list[Check]:
    settings, published, date = project.settings, project.tables.published, snapshot.stager.date
    earlier = (
        sa.select(published).where(published.c.score_date < date).order_by(published.c.score_date.desc())
    )
    recent = project.warehouse.rows(earlier.limit(RECENT_RUNS))
    # With no earlier night, a second run of the same date still has the first to go by.
    sized = recent or project.warehouse.rows(sa.select(published).where(published.c.score_date == date))
    recent_rows = statistics.median(night.customers for night in sized) if sized else 0

    newest = {
        f"the newest {settings.data.date}": snapshot.data_date,
        "sql/freshness.sql": newest_loaded(project, date),
    }
    oldest = min(((day, source) for source, day in newest.items() if day), default=None)
    # A query that looks back leaves out what was loaded since.
    leading = next(iter(newest)) if snapshot.data_date or _looks_back(project) else "sql/freshness.sql"
    lead, rows = newest[leading], snapshot.rows or None
    figures = {
        **settings.checks.model_dump(),
        "date": date,
        "id": settings.data.id,
        "customer_value": settings.retention.customer_value,
        "rows": snapshot.rows,
        "usable_rows": snapshot.rows - snapshot.rows_rejected,
        "lag_days": oldest and (date - oldest[0]).days,
        "lagging": oldest and oldest[1],
        "lag": oldest and (oldest[0] if oldest[0].year > 1 else "empty"),
        "lead_days": lead and (lead - allowed_dates(project, date)[1]).days,
        "leading": leading,
        "lead": lead,
        "recent_rows": recent_rows,
        "row_drop": 1 - snapshot.rows / recent_rows if rows and recent_rows else None,
        "repeated_rows": snapshot.repeated_rows,
        "repeated_share": rows and snapshot.repeated_rows / rows,
        "faulty_rows": snapshot.faulty_rows,
        # When repeats alone stop the run, they are named once, by their own check.
        "rejected_share": rows and _unnamed_faults(snapshot, settings.checks.max_rejected_share) / rows,
        "reasons": "; ".join(f"{reason}: {count:,}" for reason, count in list(snapshot.rejected.items())[:5]),
        "valueless_rows": snapshot.valueless_rows,
        "valueless_share": snapshot.valueless_rows / rows if rows and settings.retention.by_profit else None,
        "value_factor": _value_factor(settings.retention, snapshot, sized[0] if sized else None),
        "identical": int(recent[0].fingerprint == snapshot.fingerprint) if recent else None,
    }
    return judge_figures("night", figures)


def allowed_dates(project: Project, date: dt.date) -> tuple[dt.date, dt.date]:
    """The first and last day that a score date's data may be of. Another time zone can be one day ahead."""
    may_be_ahead = date >= project.today() or _looks_back(project)
    return date - dt.timedelta(project.settings.checks.max_lag_days), date + dt.timedelta(may_be_ahead)


def _looks_back(project: Project) -> bool:
    return project.query("snapshot").uses("score_date", project.warehouse.dialect)


def _value_factor(settings: RetentionSettings, snapshot: Snapshot, before: Any) -> float | None:
    """The customer value need not be a feature, so it is compared with the night before."""
    tonight, usual = snapshot.typical_value, before and before.typical_value
    if not (isinstance(settings.customer_value, str) and tonight and usual):
        return None
    return float(max(tonight / usual, usual / tonight))


def _unnamed_faults(snapshot: Snapshot, allowed_share: float) -> int:
    named = snapshot.repeated_rows > allowed_share * snapshot.rows
    return snapshot.faulty_rows - (snapshot.repeated_rows if named else 0)


def check_scores(snapshot: Snapshot, trained_spread: float) -> list[Check]:
    """Judges the view `scored` of the snapshot's database."""
    ((rows, invalid, spread),) = snapshot.database.sql(
        """SELECT count(*), count(*) FILTER (valid IS NOT true), stddev_pop(churn_probability) FILTER (valid)
        FROM (
            SELECT churn_probability, churn_probability BETWEEN 0 AND 1 AND coattention_probability BETWEEN 0 AND 1
                AND focal_probability BETWEEN 0 AND 1 AS valid
            FROM scored
        )"""
    ).fetchall()
    judged = rows >= ROWS_TO_JUDGE_SPREAD and trained_spread > 0
    figures = {
        "invalid_rows": invalid,
        "unscored_rows": snapshot.rows - snapshot.rows_rejected - rows,
        "relative_spread": (spread or 0) / trained_spread if judged else None,
    }
    return judge_figures("scores", figures)


def judge_figures(suite_name: str, figures: Mapping[str, object]) -> list[Check]:
    suite = built_in_suite(suite_name)
    judged = {name: [figures[name]] for name in (expectation["kwargs"]["column"] for expectation in suite)}
    limits = {name: value for name, value in figures.items() if name.startswith("max_")}
    measured = measure(pd.DataFrame(judged, dtype=float), suite, limits)
    return [
        judge(expectation, replace(measurement, unexpected=None), **figures)
        for expectation, measurement in zip(suite, measured, strict=True)
    ]
