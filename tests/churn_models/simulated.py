"""Customers whose true risk is known."""

import numpy as np
import pandas as pd

from churn_models import TrainingOptions
from churn_models.arrays import sigmoid
from churn_models.data.encoder import Encoder
from churn_models.data.rows import Rows

QUICK = TrainingOptions(trials=0, epochs=4)


def customers(count, seed=0, shift=0.0):
    """Features, labels and true risks. Complaints drive churn most; `noise` and `region` not at all."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "complaints": random.poisson(1.0, count),
            "plan": random.choice(["monthly", "yearly"], count),
            "spend": random.lognormal(3, 1, count),
            "noise": random.normal(size=count),
            "region": random.choice([f"region {number}" for number in range(30)], count),
        }
    )
    margins = (
        -2.7 + frame["complaints"] + 0.9 * (frame["plan"] == "monthly") - 0.3 * (np.log(frame["spend"]) - 3)
    )
    risks = sigmoid(margins.to_numpy() + shift)
    frame.loc[random.random(count) < 0.1, "spend"] = np.nan
    return frame, (random.random(count) < risks).astype(int), risks


def monthly_dates(months, per_month):
    return np.repeat((np.datetime64("2024-01") + np.arange(months)).astype("datetime64[D]"), per_month)


def rows_of(frame, labels, **details):
    encoder = Encoder().fit(frame)
    return Rows.build(encoder.transform(frame), encoder.level_counts_, np.asarray(labels), **details)
