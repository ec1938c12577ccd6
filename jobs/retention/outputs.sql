-- Runs in DuckDB, on `scored` and `decisions`: the rows that a night adds to each table of that name.
-- The large ones are sorted by id, which loads an indexed table several times faster.

CREATE MACRO tier(probability) AS CASE
    WHEN probability >= getvariable('critical') THEN 'critical'
    WHEN probability >= getvariable('high') THEN 'high'
    WHEN probability >= getvariable('medium') THEN 'medium'
    ELSE 'low'
END;

CREATE MACRO feature(position) AS CASE WHEN position >= 0 THEN getvariable('features')[position + 1] END;

CREATE MACRO level(text) AS left(coalesce(nullif(text, ''), '(missing)'), 255);

CREATE VIEW churn_scores AS
SELECT
    getvariable('score_date') AS score_date,
    customer_id,
    getvariable('run_id') AS run_id,
    getvariable('model_version') AS model_version,
    churn_probability,
    coattention_probability,
    focal_probability,
    round(100 * cume_dist() OVER (ORDER BY churn_probability), 4) AS risk_percentile,
    tier(churn_probability) AS risk_tier,
    customer_value,
    already_churned,
    contactable
    {% if segments %}
    , json_object(
        {% for n in segments %}getvariable('segments')[{{ n + 1 }}], level(segment{{ n }}){{ "," if not loop.last }}{% endfor %}
    )::VARCHAR AS segments
    {% endif %}
FROM scored
ORDER BY customer_id;

CREATE VIEW churn_retention_flags AS
SELECT
    getvariable('score_date') AS score_date,
    customer_id,
    getvariable('run_id') AS run_id,
    churn_probability,
    status = 'flagged' AS retention_flag,
    status,
    priority,
    expected_profit,
    feature(feature_1) || ' = ' || value_1 AS reason_1,
    feature(feature_2) || ' = ' || value_2 AS reason_2,
    feature(feature_3) || ' = ' || value_3 AS reason_3
FROM decisions
ORDER BY customer_id;

CREATE VIEW chosen AS FROM decisions WHERE status IN ('flagged', 'control');

-- Sorted before each row becomes three, which takes a third of the memory.
CREATE VIEW churn_reasons AS
SELECT
    getvariable('score_date') AS score_date,
    customer_id,
    reason_rank,
    left(feature(position), 255) AS feature,
    feature_value,
    round(contribution, 9) AS contribution
FROM (
    SELECT
        customer_id,
        unnest([1, 2, 3]) AS reason_rank,
        unnest([feature_1, feature_2, feature_3]) AS position,
        unnest([value_1, value_2, value_3]) AS feature_value,
        unnest([contribution_1, contribution_2, contribution_3]) AS contribution
    FROM (FROM chosen ORDER BY customer_id)
)
WHERE position >= 0;

CREATE VIEW churn_driver_totals AS
SELECT
    getvariable('score_date') AS score_date,
    feature,
    count(*) AS customers,
    count(*) FILTER (reason_rank = 1) AS first_reason_customers,
    avg(contribution) AS mean_contribution
FROM churn_reasons
GROUP BY ALL;

CREATE VIEW decided AS
SELECT scored.*, status, expected_profit FROM scored LEFT JOIN decisions USING (source_row);

CREATE VIEW churn_tier_totals AS
SELECT
    getvariable('score_date') AS score_date,
    tier(churn_probability) AS risk_tier,
    count(*) AS customers,
    coalesce(sum(churn_probability) FILTER (NOT already_churned), 0) AS expected_churners,
    sum(churn_probability * customer_value) FILTER (NOT already_churned) AS revenue_at_risk,
    count(*) FILTER (status = 'flagged') AS flagged,
    count(*) FILTER (status = 'control') AS control,
    sum(expected_profit) FILTER (status = 'flagged') AS expected_profit
FROM decided
GROUP BY ALL;

CREATE VIEW churn_segments AS
{% for n in segments %}
SELECT
    getvariable('score_date') AS score_date,
    getvariable('segments')[{{ n + 1 }}] AS segment,
    level(segment{{ n }}) AS segment_value,
    count(*) AS customers,
    count(*) FILTER (status = 'flagged') / count(*) AS flag_rate,
    avg(churn_probability) AS mean_probability
FROM decided
GROUP BY ALL
{{ "UNION ALL" if not loop.last }}
{% else %}
SELECT 1 WHERE false
{% endfor %};

CREATE VIEW entrants AS
SELECT
    getvariable('campaign') AS campaign,
    customer_id,
    getvariable('score_date') AS entered_on,
    status AS arm,
    getvariable('control_share') AS control_share
FROM chosen;
