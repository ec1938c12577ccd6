-- One row per date and column that was a reason for flagged or control customers.
SELECT
    d.score_date,
    d.feature,
    d.customers,
    d.first_reason_customers,
    d.mean_contribution,
    d.score_date = (SELECT MAX(score_date) FROM {churn_published}) AS is_current
FROM {churn_driver_totals} AS d
