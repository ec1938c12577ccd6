"""Checks on the night as a whole: expectations/night.json and scores.json, and the figures for them."""

import datetime as dt
import statistics
from collections.abc import Mapping, Sequence

import pandas as pd

from ..project import Project
from ..snapshot.extract import Snapshot
from ..snapshot.scratch import Relation
from ..sources.feeds import Feed
from ..store.records import Check
from .sources import allowed_lag
from .validation import Expectation, check_figures, run_suite

RECENT_NIGHTS = 7
ROWS_TO_CHECK_SPREAD = 30
_SCORE_FIGURES = """
SELECT count(*), count(*) FILTER (valid IS NOT true), stddev_pop(churn_probability) FILTER (valid)
FROM (
    SELECT churn_probability, churn_probability BETWEEN 0 AND 1 AND coattention_probability BETWEEN 0 AND 1
        AND focal_probability BETWEEN 0 AND 1 AS valid
    FROM scores
)
"""


def check_header(required: Mapping[str, str], missing: Sequence[str]) -> list[Check]:
    cause = "the column is missing from the snapshot, and {} needs it"
    suite: list[Expectation] = [
        {
            "type": "expect_column_to_exist",
            "kwargs": {"column": name},
            "meta": {"check": "exists", "cause": cause.format(user)},
        }
        for name, user in required.items()
    ]
    return run_suite(pd.DataFrame(columns=[name for name in required if name not in missing]), suite)


def allowed_dates(project: Project, date: dt.date) -> tuple[dt.date, dt.date]:
    """The first and last day that a score date's data may be of. Another time zone can be one day ahead."""
    may_be_ahead = date >= project.today() or project.queries.looks_back
    return date - dt.timedelta(project.settings.checks.max_lag_days), date + dt.timedelta(may_be_ahead)


def check_night(project: Project, snapshot: Snapshot, feeds: Mapping[str, Feed]) -> list[Check]:
    settings, date, nights = project.settings, snapshot.date, project.store.nights.all()
    recent = [night for night in nights if night.score_date < date][-RECENT_NIGHTS:]
    # With no earlier night, a second run of the same date can still be compared with the first.
    compared = recent or [night for night in nights if night.score_date == date]
    recent_rows = statistics.median(night.customers for night in compared) if compared else 0
    value = snapshot.typical_value if isinstance(settings.retention.customer_value, str) else None
    usual_value = compared[-1].typical_value if compared else None
    rows, bad_rows = snapshot.rows or None, snapshot.rows_rejected - snapshot.rows_forgotten
    # When repeats alone stop the run, they are named once, by their own check.
    repeats_are_named = snapshot.repeated_rows > settings.checks.max_rejected_share * snapshot.rows
    needs_values = settings.retention.by_profit and not settings.estimates_value
    figures = {
        **settings.checks.model_dump(),
        **_date_figures(project, snapshot, feeds),
        "max_lag_days": allowed_lag(settings, feeds),
        "id": settings.data.id,
        "customer_value": settings.retention.customer_value,
        "rows": snapshot.rows,
        "usable_rows": snapshot.rows_accepted,
        "recent_rows": recent_rows,
        "row_drop": 1 - snapshot.rows / recent_rows if rows and recent_rows else None,
        "repeated_rows": snapshot.repeated_rows,
        "repeated_share": rows and snapshot.repeated_rows / rows,
        "rejected_rows": bad_rows,
        "rejected_share": rows and (bad_rows - repeats_are_named * snapshot.repeated_rows) / rows,
        "reasons": "; ".join(f"{reason}: {count:,}" for reason, count in list(snapshot.rejected.items())[:5]),
        "valueless_rows": snapshot.valueless_rows,
        "valueless_share": snapshot.valueless_rows / rows if rows and needs_values else None,
        "value_factor": max(value / usual_value, usual_value / value) if value and usual_value else None,
        "identical": int(recent[-1].fingerprint == snapshot.fingerprint) if recent else None,
    }
    return check_figures("night", figures)


def _date_figures(project: Project, snapshot: Snapshot, feeds: Mapping[str, Feed]) -> dict[str, object]:
    date, column, query = snapshot.date, f"the newest {project.settings.data.date}", "sql/freshness.sql"
    newest = {column: snapshot.data_date, query: project.queries.newest_loaded(date)}
    if (source := project.settings.data.source) and not newest[query]:
        newest[f"the last day with the usual rows in {source}"] = feeds[source].end
    oldest = min(((day, source) for source, day in newest.items() if day), default=None)
    # A query that looks back leaves out what was loaded since.
    leading = column if snapshot.data_date or project.queries.looks_back else query
    lead = newest[leading]
    return {
        "date": date,
        "lag_days": oldest and (date - oldest[0]).days,
        "lagging": oldest and oldest[1],
        "lag": oldest and (oldest[0] if oldest[0].year > 1 else "empty"),
        "lead_days": lead and (lead - allowed_dates(project, date)[1]).days,
        "leading": leading,
        "lead": lead,
    }


def check_scores(scores: Relation, expected_rows: int, trained_spread: float) -> list[Check]:
    rows, invalid, spread = scores.scratch.query(_SCORE_FIGURES, scores=scores).row()
    has_spread = rows >= ROWS_TO_CHECK_SPREAD and trained_spread > 0
    figures = {
        "invalid_rows": invalid,
        "unscored_rows": expected_rows - rows,
        "relative_spread": (spread or 0) / trained_spread if has_spread else None,
    }
    return check_figures("scores", figures)
