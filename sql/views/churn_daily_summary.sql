-- One row per date and tier.
SELECT
    t.score_date,
    t.risk_tier,
    CASE t.risk_tier WHEN 'critical' THEN 4 WHEN 'high' THEN 3 WHEN 'medium' THEN 2 ELSE 1 END AS tier_order,
    p.model_version,
    p.live,
    t.customers,
    t.expected_churners,
    t.revenue_at_risk,
    t.flagged,
    t.control,
    t.expected_profit,
    CASE t.risk_tier {tier_labels} END AS tier_label,
    t.score_date = (SELECT MAX(score_date) FROM {churn_published}) AS is_current
FROM {churn_tier_totals} AS t
JOIN {churn_published} AS p ON p.score_date = t.score_date
