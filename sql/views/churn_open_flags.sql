-- Each customer's newest flag of the last retention.open_days or of the budget period, if they can still be contacted.
SELECT
    f.customer_id,
    f.score_date,
    f.priority,
    f.churn_probability,
    f.expected_profit,
    f.reason_1,
    f.reason_2,
    f.reason_3,
    s.customer_value,
    s.uplift,
    f.why_1,
    f.why_2,
    f.why_3
FROM {churn_retention_flags} AS f
JOIN {churn_scores} AS s
    ON s.customer_id = f.customer_id AND s.score_date = (SELECT MAX(score_date) FROM {churn_published})
WHERE f.score_date IN (SELECT score_date FROM {churn_published} WHERE is_open)
    AND f.retention_flag
    AND s.contactable
    AND NOT EXISTS (
        SELECT 1
        FROM {churn_retention_flags} AS later
        WHERE later.score_date IN (SELECT score_date FROM {churn_published} WHERE is_open)
            AND later.customer_id = f.customer_id
            AND later.score_date > f.score_date
            AND (later.retention_flag OR later.status = 'backfires')
    )
