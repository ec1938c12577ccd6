-- One row per date and value of each segment: its customers, and the value at risk. Filter on one segment before summing.
SELECT
    g.score_date,
    g.segment,
    g.segment_value,
    g.customers,
    g.mean_probability,
    g.expected_churners,
    g.revenue_at_risk,
    g.flagged,
    g.score_date = (SELECT MAX(score_date) FROM {churn_published}) AS is_current
FROM {churn_segments} AS g
