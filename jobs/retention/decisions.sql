-- Runs in DuckDB, on the staged scores. One row per customer who is at risk or worth contacting.
CREATE TABLE decisions AS
WITH at_risk AS (
    SELECT
        * EXCLUDE (coattention_probability, focal_probability),
        CASE
            WHEN NOT contactable THEN 'excluded'
            WHEN $by_profit AND expected_profit IS NULL THEN 'no_value'
            WHEN expected_profit <= 0 THEN 'unprofitable'
            WHEN customer_id IN (SELECT customer_id FROM cooling) THEN 'cooldown'
            -- Those who cool down count here, or each night would reach further down the list.
            WHEN row_number() OVER (PARTITION BY contactable ORDER BY churn_probability DESC, customer_id)
                > ceil($list_share::DOUBLE * (SELECT count(*) FROM scored WHERE contactable)) THEN 'over_budget'
        END AS barred,
        -- MD5 never changes, so the same customers are held out every night and in every release.
        $control_share::DOUBLE > 0
        AND ('0x' || md5($salt || ':' || customer_id)[:8])::BIGINT < $control_share::DOUBLE * 2 ** 32 AS held_out
    FROM scored
    WHERE at_risk
),

-- The held-out stand in the same line but take no place in it. So they use none of the budget, and
-- count as control only where they would have been contacted.
line AS (
    SELECT
        source_row,
        -- A sum, because a filtered count over a window is forty times slower.
        (sum((NOT held_out)::INT) OVER (
            ORDER BY coalesce(expected_profit, churn_probability) DESC, customer_id ROWS UNBOUNDED PRECEDING
        ) + held_out::INT)::BIGINT AS place
    FROM at_risk
    WHERE barred IS NULL
)

SELECT
    at_risk.*,
    CASE
        WHEN barred IS NOT NULL THEN barred
        WHEN place > $max_contacts::BIGINT THEN 'over_budget'
        WHEN held_out THEN 'control'
        ELSE 'flagged'
    END AS status,
    CASE WHEN NOT held_out THEN place END AS priority
FROM at_risk
LEFT JOIN line USING (source_row)
