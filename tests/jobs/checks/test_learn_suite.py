import numpy as np

from churn_jobs.checks.learn_suite import learn_column, recent_periods
from churn_models.data.columns import Column

DATES = np.repeat(np.arange("2025-01-01", "2026-01-01", dtype="datetime64[D]"), 100)
USAGE = np.random.default_rng(0).gamma(9, 1, len(DATES))


def learned(values):
    suite = learn_column(Column("usage", "number"), values, recent_periods(DATES, len(DATES)))
    return {
        (item["meta"]["check"], item["type"].removeprefix("expect_column_")): item["kwargs"] for item in suite
    }


def test_a_column_that_began_late_or_missed_a_day_is_still_checked():
    gaps = (np.datetime64("2025-10-01") > DATES) | (np.datetime64("2025-12-25") == DATES)
    assert learned(np.where(gaps, np.nan, USAGE)).keys() == learned(USAGE).keys()


def test_bounds_allow_for_the_whole_year():
    day_of_month = (DATES - DATES.astype("datetime64[M]")).astype(int) + 1
    bounds = learned(USAGE * day_of_month)["scale", "median_to_be_between"]
    assert bounds["min_value"] < np.median(USAGE) and np.median(USAGE) * 31 < bounds["max_value"]


def test_the_range_of_a_column_that_the_age_of_the_data_caps_has_room_to_grow():
    age = (DATES - DATES[0]).astype(int) + 1
    assert learned(np.minimum(USAGE * 100, age))["in_range", "values_to_be_between"]["max_value"] > 730
    assert learned(np.minimum(USAGE * 100, 365))["in_range", "values_to_be_between"]["max_value"] == 370


def test_a_calendar_column_may_be_constant():
    month = (DATES.astype("datetime64[M]").astype(int) % 12 + 1).astype(float)
    assert {check for check, _ in learned(month)} == {"not_null", "missing"}
