-- Customers whose risk rose since the previous published date. Sort by probability_change.
SELECT
    s.score_date,
    s.customer_id,
    s.churn_probability,
    b.churn_probability AS previous_probability,
    s.churn_probability - b.churn_probability AS probability_change,
    s.risk_tier,
    b.risk_tier AS previous_tier,
    b.score_date AS previous_date,
    s.model_version <> b.model_version AS model_changed,
    CASE s.risk_tier {tier_labels} END AS tier_label,
    s.customer_value,
    s.contactable
FROM {churn_scores} AS s
JOIN {churn_scores} AS b ON b.customer_id = s.customer_id
WHERE s.score_date = (SELECT MAX(score_date) FROM {churn_published})
    AND b.score_date = (
        SELECT MAX(score_date) FROM {churn_published}
        WHERE score_date < (SELECT MAX(score_date) FROM {churn_published})
    )
    AND s.churn_probability > b.churn_probability
