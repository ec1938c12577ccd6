-- Runs in DuckDB, on the staged scores. One row per customer who is at risk or worth contacting.
WITH candidates AS (
    SELECT
        * EXCLUDE (coattention_probability, focal_probability),
        CASE
            WHEN NOT contactable THEN 'excluded'
            WHEN backfires THEN 'backfires'
            WHEN $tested_only AND uplift IS NULL THEN 'untested'
            WHEN merit IS NULL THEN 'no_value'
            WHEN $must_pay AND merit <= 0 THEN 'unprofitable'
            WHEN is_cooling THEN 'cooldown'
            -- Those who cool down count here, or each night would reach further down the list.
            WHEN row_number() OVER (PARTITION BY contactable ORDER BY merit DESC, customer_id)
                > ceil($list_share::DOUBLE * (SELECT count(*) FROM scores WHERE contactable)) THEN 'over_budget'
        END AS left_out,
        -- MD5 never changes, so the same customers are in the control group every night and in every release.
        $control_share::DOUBLE > 0
        AND ('0x' || md5($salt || ':' || customer_id)[:8])::BIGINT < $control_share::DOUBLE * 2 ** 32 AS in_control
    FROM (SELECT *, customer_id IN (SELECT customer_id FROM cooling) AS is_cooling FROM scores WHERE is_candidate)
),

-- Two queues: those who merit a contact, and those to explore, in random order with the untested first.
-- Control customers queue with the others, but are not counted. So they use none of the budget, and
-- get the status control only where they would have been contacted.
queued AS (
    SELECT
        source_row,
        in_control,
        left_out,
        left_out IS NOT NULL AS exploring,
        -- A sum, because a filtered count over a window is forty times slower.
        (sum((NOT in_control)::INT) OVER (
            PARTITION BY exploring
            ORDER BY
                CASE
                    WHEN exploring THEN (left_out = 'untested')::INT + md5_number_lower($draw || customer_id) / 2 ** 64
                    ELSE merit
                END DESC,
                customer_id
            ROWS UNBOUNDED PRECEDING
        ) + in_control::INT)::BIGINT AS place
    FROM candidates
    WHERE left_out IS NULL OR ($tested_only AND left_out IN ('untested', 'unprofitable') AND NOT is_cooling)
),

sizes AS (
    SELECT
        count(*) FILTER (NOT exploring) AS merited,
        least(
            count(*) FILTER (exploring),
            round($explore_share::DOUBLE * least($budget::BIGINT, merited + count(*) FILTER (left_out = 'untested')))
        )::BIGINT AS explored,
        least(merited, $budget::BIGINT - explored) AS ahead
    FROM queued
    WHERE NOT in_control
),

-- The explored come last within the budget.
ranked AS (
    SELECT
        source_row,
        exploring,
        place + CASE WHEN exploring THEN ahead WHEN place > $budget::BIGINT - explored THEN explored ELSE 0 END AS place
    FROM queued, sizes
    WHERE NOT exploring OR queued.place <= explored
)

SELECT
    candidates.*,
    CASE
        WHEN place IS NULL THEN left_out
        WHEN place > $budget::BIGINT THEN 'over_budget'
        WHEN in_control THEN 'control'
        ELSE 'flagged'
    END AS status,
    CASE WHEN NOT in_control THEN place + $last_priority END AS priority,
    exploring IS true AS exploring
FROM candidates
LEFT JOIN ranked USING (source_row)
