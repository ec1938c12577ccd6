-- One row per campaign: what contacting did to churn, against the control group.
SELECT
    e.campaign,
    e.first_date,
    e.last_date,
    e.flagged,
    e.control,
    e.flagged_churn_rate,
    e.control_churn_rate,
    e.effect,
    e.effect_low,
    e.effect_high,
    e.effect * e.flagged AS customers_saved,
    CASE
        WHEN e.effect_low > 0 THEN 'helps' WHEN e.effect_high < 0 THEN 'harms' ELSE 'no clear effect'
    END AS conclusion
FROM {churn_effects} AS e
