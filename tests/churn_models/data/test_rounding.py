"""A saved model holds no customer's exact value."""

import json
import re
import zipfile
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR

import numpy as np
import pytest

from churn_jobs.checks.learn_suite import learn_column, recent_periods, suite_json
from churn_jobs.checks.profiles import Profile
from churn_models import train
from churn_models.data.rounding import rounded, rounded_among, rounded_between
from churn_models.metrics import point_metrics
from tests.churn_models.simulated import QUICK, customers, monthly_dates

NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?")


@pytest.mark.usefixtures("small_paper_net")
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_planted_values_are_in_no_saved_file(preset, tmp_path):
    random, ids, dates = np.random.default_rng(0), np.arange(2406) % 401, monthly_dates(6, 401)
    frame, labels, risks = customers(2406)
    planted = {  # most stay the same on all six of a customer's rows
        "salary": random.lognormal(11, 1, 401).round(3)[ids],
        "refund": np.where(ids < 9, 7654321.013 + ids * 0.37, 0),
        "debt": np.where(ids == 7, -918273.645, np.nan),
        "meter": 1e8 + risks + random.random(2406) / 100,
    }
    frame = frame[["plan"]].assign(**planted, employer=np.where(ids == 7, "Zyx Ltd", frame["region"]))
    options = replace(QUICK, epochs=1, preset=preset, keep=list(frame), resampling="none")
    bundle = train(frame, labels, ids=ids, dates=dates, horizon_days=20, options=options).bundle
    periods = recent_periods(dates, len(dates))
    for column, values in zip(bundle.encoder.columns_, bundle.encoder.transform(frame).T, strict=True):
        bundle.attachments[f"{column.name}-suite.json"] = suite_json(
            list(learn_column(column, values, periods))
        )
        bundle.attachments[f"{column.name}-drift.json"] = json.dumps(
            vars(Profile.learn(column, values, periods))
        )
    bundle.save(tmp_path)
    with zipfile.ZipFile(tmp_path / "net.keras") as archive:
        archive.extractall(tmp_path)

    secrets = np.concatenate(list(planted.values()))
    secrets = np.unique(np.abs(secrets[(secrets % 1 != 0) & ~np.isnan(secrets)]))
    for path in tmp_path.iterdir():
        content = path.read_bytes()
        assert b"Zyx" not in content, path.name
        if path.suffix in (".json", ".txt"):
            found = np.array(NUMBER.findall(content.decode()), dtype=float)
        else:
            found = np.ndarray(len(content) - 7, "<f8", content, strides=1)  # a float at every offset
        assert not np.isin(found, secrets).any(), path.name

    # Only the meter tells the risk, and only in its last digits.
    best = point_metrics(labels, risks)["auc"]
    assert point_metrics(labels, bundle.score(frame, ids=ids)["churn_probability"])["auc"] > best - 0.05


@pytest.mark.parametrize(
    ("value", "scale", "down", "up"),
    [(1234.5, 70, 1230, 1240), (-0.123, 0, -0.13, -0.12), (0.3, 0.1, 0.3, 0.3), (0, 0, 0, 0)],
)
def test_known_roundings(value, scale, down, up):
    assert (rounded(value, scale, ROUND_FLOOR), rounded(value, scale, ROUND_CEILING)) == (down, up)


def test_the_largest_float_stays_finite():
    assert np.isfinite(rounded(np.finfo(float).max, np.inf, ROUND_CEILING))


def test_a_rare_flag_keeps_both_its_values():
    assert rounded_among([0, 1], np.repeat([0.0, 1.0], [9999, 1])) == [0, 1]


@pytest.mark.parametrize(("offset", "spread"), [(0, 1e-9), (1e9, 1), (-1e50, 1e45)])
def test_rounding_keeps_ranks_at_any_offset(offset, spread):
    ordered = np.sort(offset + spread * np.random.default_rng(0).normal(size=1000))
    ranks = np.arange(50, 1000, 100)
    assert np.abs(ordered.searchsorted(rounded_among(ordered[ranks], ordered)) - ranks).max() <= 20
    cuts = [rounded_between(cut, ordered) for cut in ordered[ranks]]
    np.testing.assert_array_equal(ordered.searchsorted(cuts), ranks + 1)
