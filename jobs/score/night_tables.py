"""The rows that a night adds to each table, as queries on its scores and decisions.

The large ones are sorted by id, which loads an indexed table several times faster. Users' text reaches them
as parameters, never as SQL.
"""

from functools import partial

from ..snapshot.extract import Snapshot
from ..snapshot.scratch import Relation
from ..store.records import DriverTotal, Flag, Model, Reason, Score, Segment, TierTotal
from ..store.tables import Record

_TIERED = """
SELECT *, CASE
    WHEN churn_probability >= $critical THEN 'critical'
    WHEN churn_probability >= $high THEN 'high'
    WHEN churn_probability >= $medium THEN 'medium'
    ELSE 'low'
END AS risk_tier
FROM scores
"""
_DECIDED = "SELECT tiered.*, status FROM tiered LEFT JOIN decisions USING (source_row)"
_SCORES = """
SELECT $date AS score_date, customer_id, $run_id AS run_id, $model_version AS model_version,
    churn_probability, coattention_probability, focal_probability,
    round(100 * cume_dist() OVER (ORDER BY churn_probability), 4) AS risk_percentile,
    risk_tier, customer_value, already_churned, contactable, expected_profit, uplift {segments}
FROM tiered
ORDER BY customer_id
"""
# A missing reason has the feature -1, and element 0 of a list is NULL.
_FLAGS = """
SELECT $date AS score_date, customer_id, $run_id AS run_id, churn_probability,
    status = 'flagged' AS retention_flag, status, priority, expected_profit,
    ($features::VARCHAR[])[feature_1 + 1] || ' = ' || value_1 AS reason_1,
    ($features::VARCHAR[])[feature_2 + 1] || ' = ' || value_2 AS reason_2,
    ($features::VARCHAR[])[feature_3 + 1] || ' = ' || value_3 AS reason_3,
    why_1, why_2, why_3, exploring
FROM decisions
ORDER BY customer_id
"""
# Sorted before each row becomes three, which takes a third of the memory.
_REASONS = """
SELECT $date AS score_date, customer_id, reason_rank, left(($features::VARCHAR[])[position + 1], 255) AS feature,
    feature_value, round(contribution, 9) AS contribution
FROM (
    SELECT
        customer_id,
        unnest([1, 2, 3]) AS reason_rank,
        unnest([feature_1, feature_2, feature_3]) AS position,
        unnest([value_1, value_2, value_3]) AS feature_value,
        unnest([contribution_1, contribution_2, contribution_3]) AS contribution
    FROM (FROM decisions WHERE status IN ('flagged', 'control') ORDER BY customer_id)
)
WHERE position >= 0
"""
_DRIVER_TOTALS = """
SELECT score_date, feature, count(*) AS customers, count(*) FILTER (reason_rank = 1) AS first_reason_customers,
    avg(contribution) AS mean_contribution
FROM reasons
GROUP BY ALL
"""
_TOTALS = """
    count(*) AS customers,
    coalesce(sum(churn_probability) FILTER (NOT already_churned), 0) AS expected_churners,
    sum(churn_probability * customer_value) FILTER (NOT already_churned) AS revenue_at_risk,
    count(*) FILTER (status = 'flagged') AS flagged
"""
_TIER_TOTALS = f"""
SELECT $date AS score_date, risk_tier, {_TOTALS},
    count(*) FILTER (status = 'control') AS control,
    sum(expected_profit) FILTER (status = 'flagged') AS expected_profit
FROM decided
GROUP BY risk_tier
"""
_SEGMENT_VALUE = "left(coalesce(nullif(segment{}, ''), '(missing)'), 255)"
_SEGMENT = f"""
SELECT $date AS score_date, {{}} AS segment, {{}} AS segment_value, {_TOTALS},
    flagged / customers AS flag_rate, avg(churn_probability) AS mean_probability
FROM decided
GROUP BY segment_value
"""


def night_tables(
    snapshot: Snapshot, scores: Relation, decisions: Relation, model: Model, run_id: str
) -> dict[type[Record], Relation]:
    names = {f"name_{n}": name for n, name in enumerate(snapshot.stager.settings.monitoring.segments)}
    segments = [(f"${key}::VARCHAR", _SEGMENT_VALUE.format(n)) for n, key in enumerate(names)]
    pairs = ", ".join(map(", ".join, segments))
    night = {"date": snapshot.date, "run_id": run_id, "model_version": model.model_version}
    cutoffs = {"medium": model.medium_cutoff, "high": model.high_cutoff, "critical": model.critical_cutoff}
    query = partial(
        snapshot.scratch.query, features=snapshot.stager.encoder.names_, **night, **cutoffs, **names
    )

    tiered, reasons = query(_TIERED, scores=scores), query(_REASONS, decisions=decisions)
    decided = query(_DECIDED, tiered=tiered, decisions=decisions)
    as_json = pairs and f", json_object({pairs})::VARCHAR AS segments"
    tables: dict[type[Record], Relation] = {
        Score: query(_SCORES.format(segments=as_json), tiered=tiered),
        Flag: query(_FLAGS, decisions=decisions),
        Reason: reasons,
        TierTotal: query(_TIER_TOTALS, decided=decided),
        DriverTotal: query(_DRIVER_TOTALS, reasons=reasons),
    }
    if segments:
        tables[Segment] = query(
            "UNION ALL".join(_SEGMENT.format(*pair) for pair in segments), decided=decided
        )
    return tables
