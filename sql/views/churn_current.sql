-- One row per customer, on the latest published date. Each of monitoring.segments adds a column.
SELECT
    s.score_date,
    s.customer_id,
    s.run_id,
    s.model_version,
    s.churn_probability,
    s.coattention_probability,
    s.focal_probability,
    s.risk_percentile,
    s.risk_tier,
    s.customer_value,
    s.already_churned,
    s.contactable,
    COALESCE(f.retention_flag, FALSE) AS retention_flag,
    f.status,
    f.priority,
    COALESCE(s.expected_profit, f.expected_profit) AS expected_profit,
    f.reason_1,
    f.reason_2,
    f.reason_3,
    CASE s.risk_tier {tier_labels} END AS tier_label,
    s.uplift,
    f.why_1,
    f.why_2,
    f.why_3,
    f.exploring
FROM {churn_scores} AS s
LEFT JOIN {churn_retention_flags} AS f ON f.score_date = s.score_date AND f.customer_id = s.customer_id
WHERE s.score_date = (SELECT MAX(score_date) FROM {churn_published})
