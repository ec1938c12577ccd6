-- One row per published date: drift that night, and realised quality once its labels have matured.
SELECT
    p.score_date,
    p.model_version,
    p.customers,
    p.flagged,
    COALESCE(d.drifted_count, 0) AS drifted_features,
    d.probability_psi AS score_psi,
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
LEFT JOIN (
    SELECT
        run_id,
        COUNT(CASE WHEN drifted THEN 1 END) AS drifted_count,
        MAX(CASE WHEN feature = 'churn_probability' THEN psi END) AS probability_psi
    FROM {churn_drift}
    GROUP BY run_id
) AS d ON d.run_id = p.run_id
LEFT JOIN {churn_performance} AS r
    ON r.score_date = p.score_date AND r.model = 'blend' AND r.model_version = p.model_version
