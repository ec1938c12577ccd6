"""Text becomes a number only where it can mean one number, and is no code."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from churn_models.data.encoder import Encoder
from churn_models.data.frames import stack
from churn_models.errors import DataError
from churn_models.training.screening import screen

ROWS = 2000
random = np.random.default_rng(0)
CHURNED = random.random(ROWS) < 0.2
DIGITS = random.integers(10**7, 10**8, ROWS)


def frame(*values):
    return pd.DataFrame({"spend": values}, dtype=object)


def read(values, trained_on=None):
    return Encoder().fit(frame(*trained_on or values)).transform(frame(*values))[:, 0]


@pytest.mark.parametrize("trained_on", [None, [1.5, 2], ["15", "2"]], ids=["itself", "numbers", "whole text"])
class TestTrainingAndScoringAgree:
    @pytest.mark.parametrize("value", ["12.500", "12,500", "€12.500", "-1.250"])
    def test_ambiguous_text_is_refused(self, value, trained_on):
        with pytest.raises(DataError, match=r"'spend' holds text like 1\.234"):
            read([value, "987"], trained_on)

    @pytest.mark.parametrize(
        ("values", "numbers"),
        [
            (["12.500", "9.87"], [12.5, 9.87]),
            (["12.500", "9,87"], [12_500, 9.87]),
            (["12.500", "1.000.000"], [12_500, 1e6]),
            (["12,500", "0.125"], [12_500, 0.125]),
            (["+1250000", "-300"], [1_250_000, -300]),
            ([12.125, Decimal("1.500"), 987, "n/a"], [12.125, 1.5, 987, np.nan]),
        ],
    )
    def test_clear_text_is_read(self, values, numbers, trained_on):
        np.testing.assert_array_equal(read(values, trained_on), numbers)


def test_the_mark_that_training_saw_decides_in_scoring():
    assert read(["12.500"], trained_on=["1,5", "2"]) == 12_500
    assert read(["12.500"], trained_on=["1.5", "2"]) == 12.5


def test_numbers_stay_clear_when_another_batch_is_text():
    table = stack([pa.table({"spend": [12.125, 987.0]}), pa.table({"spend": ["unknown", "5"]})])
    np.testing.assert_array_equal(Encoder().fit(table).transform(table)[:, 0], [12.125, 987, np.nan, 5])


def test_a_number_is_one_level_in_any_batch():
    trained_on = [1.125] * 6 + ["a", "b", "c", "d"]
    assert read([1.125], trained_on) == read([1.125, "a"], trained_on)[0] == read(["1.125"], trained_on) == 0


def test_a_saved_column_keeps_its_decimal_mark():
    column = {
        "name": "spend",
        "kind": "number",
        "levels": [],
        "notation": ".",
        "markers": [],
        "binary": False,
    }
    encoder = Encoder.from_dict({"level_map": {}, "columns": [column]})
    assert encoder.transform(frame("12.500", "+4915112345678"))[:, 0].tolist() == [12.5, 4915112345678]


@pytest.mark.parametrize("values", [["+4915112345678", "+4915112345679"], ["4" * 16, "5" * 16], ["$5", "€6"]])
def test_codes_and_mixed_units_are_not_numbers(values):
    assert Encoder().fit(frame(*values)).columns_[0].kind == "category"


def test_a_phone_number_among_amounts_is_unreadable():
    with pytest.raises(DataError, match="spend: text that is not a number"):
        read(["+4915112345678", "3"], trained_on=[1, 2])


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([f"+49151{n}" for n in DIGITS], id="phone"),
        pytest.param([f"49151{n}" for n in DIGITS], id="phone without plus"),
        pytest.param(4915100000000 + DIGITS, id="phone as an integer"),
        pytest.param(np.where(CHURNED, 49, 33) * 10**9 + DIGITS, id="by country"),
        pytest.param([f"(0151) 123-45{n % 20:02}" for n in DIGITS], id="shared phone"),
        pytest.param([f"{n}{n}{n}" for n in DIGITS], id="24 digits"),
    ],
)
def test_codes_are_left_out(values):
    labels = CHURNED ^ (np.arange(ROWS) % 5 == 0)
    assert screen(pd.DataFrame({"x": values}), labels) == {"x": "it holds phone numbers or other long codes"}


def test_large_measurements_stay():
    measurements = {
        "bytes": random.lognormal(20, 3, ROWS).round(),
        "rupiah": DIGITS * 1000,
        "last_seen": 1_700_000_000 + DIGITS - CHURNED * 20_000_000,
    }
    assert screen(pd.DataFrame(measurements), CHURNED) == {}


def test_a_code_that_was_kept_is_not_shown():
    phones = frame("+4915112345678", "0151 1234-5678", "none given")
    encoder = Encoder().fit(phones)
    assert encoder.display(encoder.clean(phones).table, [0, 0, 0]).tolist() == [
        "(hidden)",
        "(hidden)",
        "none given",
    ]
