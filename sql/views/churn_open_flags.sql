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
JOIN (
    SELECT customer_id, MAX(score_date) AS score_date
    FROM {churn_retention_flags}
    WHERE score_date IN (SELECT score_date FROM {churn_published} WHERE is_open)
        AND (retention_flag OR status = 'backfires')
    GROUP BY customer_id
) AS newest ON newest.customer_id = f.customer_id AND newest.score_date = f.score_date
JOIN {churn_scores} AS s ON s.customer_id = f.customer_id
WHERE s.score_date = (SELECT MAX(score_date) FROM {churn_published})
    AND f.retention_flag
    AND s.contactable
