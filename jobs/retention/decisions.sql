-- Runs in DuckDB, on the staged scores. One row per customer who is at risk or worth contacting.
WITH candidates AS (
    SELECT
        * EXCLUDE (coattention_probability, focal_probability),
        CASE
            WHEN NOT contactable THEN 'excluded'
            WHEN $by_profit AND expected_profit IS NULL THEN 'no_value'
            WHEN expected_profit <= 0 THEN 'unprofitable'
            WHEN customer_id IN (SELECT customer_id FROM cooling) THEN 'cooldown'
            -- Those who cool down count here, or each night would reach further down the list.
            WHEN row_number() OVER (PARTITION BY contactable ORDER BY churn_probability DESC, customer_id)
                > ceil($list_share::DOUBLE * (SELECT count(*) FROM scores WHERE contactable)) THEN 'over_budget'
        END AS left_out,
        -- MD5 never changes, so the same customers are in the control group every night and in every release.
        $control_share::DOUBLE > 0
        AND ('0x' || md5($salt || ':' || customer_id)[:8])::BIGINT < $control_share::DOUBLE * 2 ** 32 AS in_control
    FROM scores
    WHERE is_candidate
),

-- Control customers are ranked with the others, but are not counted. So they use none of the budget, and
-- get the status control only where they would have been contacted.
ranked AS (
    SELECT
        source_row,
        -- A sum, because a filtered count over a window is forty times slower.
        (sum((NOT in_control)::INT) OVER (
            ORDER BY coalesce(expected_profit, churn_probability) DESC, customer_id ROWS UNBOUNDED PRECEDING
        ) + in_control::INT)::BIGINT AS place
    FROM candidates
    WHERE left_out IS NULL
)

SELECT
    candidates.*,
    CASE
        WHEN left_out IS NOT NULL THEN left_out
        WHEN place > $max_contacts::BIGINT THEN 'over_budget'
        WHEN in_control THEN 'control'
        ELSE 'flagged'
    END AS status,
    CASE WHEN NOT in_control THEN place END AS priority
FROM candidates
LEFT JOIN ranked USING (source_row)
