import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from churn_models.data.encoder import Encoder
from churn_models.data.values import classify
from churn_models.errors import DataError

DAY = dt.date(2026, 1, 31)
TRAINING = pd.DataFrame(
    {
        "plan": ["Basic"] * 12 + ["Pro Plus"] * 8,
        "spend": ["Unknown", " "] + [f"{value}.5" for value in range(18)],
        "paper": ["Yes", "No"] * 10,
        "active": [True, False] * 10,
        "seen": [dt.date(2026, 1, day) for day in range(1, 21)],
    }
)
ENCODER = Encoder().fit(TRAINING)
ROW = {"plan": "Pro Plus", "spend": 29.85, "paper": "Yes", "active": True, "seen": dt.date(2026, 1, 21)}

rows = st.fixed_dictionaries(
    {
        "plan": st.sampled_from([None, "", "Basic", " basic ", "PRO  PLUS", "new"]) | st.text(max_size=4),
        "spend": st.sampled_from([None, "Unknown", " ", "12.5", 7, Decimal("1.10")])
        | st.floats(-1e30, 1e30).map(lambda value: round(value, 3)),
        "paper": st.sampled_from([None, "Yes", "no", True, 0]),
        "active": st.sampled_from([None, True, 0, "false", "1"]),
        "seen": st.none() | st.dates() | st.dates(dt.date(1000, 1, 1)).map(str),
    }
)


def encode(records):
    return ENCODER.transform(pd.DataFrame(records, dtype=object), DAY)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(rows, min_size=1, max_size=6), st.randoms(use_true_random=False))
def test_a_rows_encoding_depends_on_that_row_and_the_date_alone(records, random):
    alone = np.vstack([encode([record]) for record in records])
    order = random.sample(range(len(records)), len(records))
    columns = random.sample(list(ROW), len(ROW))
    together = encode([{"extra": 1} | {name.upper(): records[i][name] for name in columns} for i in order])
    np.testing.assert_array_equal(together, alone[order])


@pytest.mark.parametrize(
    "change",
    [
        {"plan": "  pro plus "},
        {"spend": "29.85"},
        {"spend": Decimal("29.8500")},
        {"spend": np.float32(29.85)},
        {"paper": True},
        {"paper": 1.0},
        {"active": 1},
        {"active": "t"},
        {"seen": "2026-01-21"},
        {"seen": "2026-01-21 23:59:59"},
        {"seen": "2026-01-20T20:00:00-05:00"},
        {"seen": pd.Timestamp("2026-01-22 08:00", tz="Asia/Tokyo")},
    ],
    ids=repr,
)
def test_another_type_or_spelling_is_the_same_value(change):
    np.testing.assert_array_equal(
        ENCODER.transform(pd.DataFrame([ROW | change]), DAY), [[1, 29.85, 1, 1, 10]]
    )


def test_missing_unseen_and_marker_values_have_codes_of_their_own():
    matrix = encode([ROW | {"plan": "new", "spend": "unknown"}, dict.fromkeys(ROW)])
    np.testing.assert_array_equal(matrix[:, :2], [[2, np.nan], [3, np.nan]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"spend": "lots"}, "spend: text that is not a number"),
        ({"spend": np.inf}, "spend: infinity"),
        ({"spend": "-Infinity"}, "spend: infinity"),
        ({"seen": "2026-02-30"}, "seen: text that is not a date"),
    ],
)
def test_an_unreadable_value_is_named_by_column_and_cause(change, cause):
    frame = pd.DataFrame([ROW, ROW | change], dtype=object)
    assert {name: list(hit) for name, hit in ENCODER.clean(frame).faults.items()} == {cause: [False, True]}
    with pytest.raises(DataError, match=cause):
        ENCODER.transform(frame)


def test_a_missing_or_doubled_column_is_refused():
    with pytest.raises(DataError, match="missing: 'spend'"):
        ENCODER.transform(TRAINING.drop(columns="spend"))
    with pytest.raises(DataError, match="'plan' appears 2 times"):
        ENCODER.transform(pd.concat([TRAINING, TRAINING[["plan"]]], axis=1))


def test_levels_are_mapped_in_training_and_after_it():
    merged = Encoder(level_map={"plan": {"pro plus": "Basic"}}).fit(TRAINING)
    assert merged.columns_[0].levels == ("Basic",)
    renamed = ENCODER.clean(pd.DataFrame([ROW | {"plan": "Max"}]), {"PLAN": {"max": "Pro Plus"}})
    assert renamed.table["plan"].to_pylist() == ["Pro Plus"]


def test_it_survives_json():
    restored = Encoder.from_dict(json.loads(json.dumps(ENCODER.to_dict())))
    np.testing.assert_array_equal(restored.transform(TRAINING, DAY), ENCODER.transform(TRAINING, DAY))


@pytest.mark.parametrize(
    ("values", "kind", "notation"),
    [
        (["1.5", "2", " "], "number", "."),
        (["1,5", "1.234,5"], "number", ","),
        (["$1,234.50", "(3)"], "number", "."),
        (["007", "12"], "category", ""),
        (["1", "2", "3+"], "category", ""),
        (["Gold", "Silver", "1"], "category", ""),
        (["2026-01-02", "never", "2026-01-03"], "date", "ymd"),
        (["01/02/2026", "01/13/2026"], "date", "mdy"),
    ],
)
def test_the_typing_rule(values, kind, notation):
    found = classify(pa.array(values))
    assert (found.kind, found.notation, found.ambiguous) == (kind, notation, None)


def test_dates_that_read_both_ways_are_refused():
    with pytest.raises(DataError, match="both day first and month first"):
        Encoder().fit(pd.DataFrame({"joined": ["01/02/2026", "03/04/2026"]}))


def test_a_stray_value_among_many_numbers_is_a_marker():
    found = classify(pa.array(["100+", *map(str, range(500))]))
    assert (found.kind, found.markers) == ("number", ("100+",))


def test_lengths_of_time_are_days_and_any_zero_is_no():
    spans = pa.table({"a": [dt.timedelta(hours=36), None], "b": [pa.MonthDayNano([1, 2, 0]), None]})
    np.testing.assert_array_equal(Encoder().fit(spans).transform(spans), [[1.5, 32], [np.nan, np.nan]])
    for zero in (Decimal("0.000000000"), b"\x00"):
        assert ENCODER.clean(pd.DataFrame([ROW | {"paper": zero}])).table["paper"].to_pylist() == ["No"]
