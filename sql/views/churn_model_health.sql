-- One row per published date: drift that night, and realised quality once its labels have matured.
SELECT
    p.score_date,
    p.model_version,
    p.customers,
    p.flagged,
    (SELECT COUNT(*) FROM {churn_drift} AS d WHERE d.run_id = p.run_id AND d.drifted) AS drifted_features,
    (
        SELECT MAX(d.psi) FROM {churn_drift} AS d WHERE d.run_id = p.run_id AND d.feature = 'churn_probability'
    ) AS score_psi,
    p.held_out_auc,
    r.auc AS realised_auc,
    r.top_decile_lift,
    r.calibration_error,
    r.predicted_rate,
    r.churn_rate,
    p.published_at,
    p.score_date = (SELECT MAX(score_date) FROM {churn_published}) AS is_current,
    r.expected_auc,
    r.contacted
FROM {churn_published} AS p
LEFT JOIN {churn_performance} AS r
    ON r.score_date = p.score_date AND r.model = 'blend' AND r.model_version = p.model_version
