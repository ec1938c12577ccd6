"""What the product is compared with: BG/NBD, and getML's features or ours in one fixed LightGBM."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import betaln, expit, gammaln

from churn_jobs.project import Project
from churn_jobs.sources.rows import TIME_TYPES
from churn_jobs.warehouse.queries import Query

from .logs import TABLE, as_frame

LIGHTGBM = {
    "objective": "binary",
    "num_iterations": 300,
    "learning_rate": 0.03,
    "num_leaves": 15,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def fixed_lightgbm(training: pd.DataFrame, churned: pd.Series, scored: pd.DataFrame) -> np.ndarray:
    texts = {
        name: pd.CategoricalDtype(training[name].dropna().unique()) for name in training.select_dtypes(object)
    }
    booster = lightgbm.train(LIGHTGBM, lightgbm.Dataset(training.astype(texts), churned))
    return booster.predict(scored[training.columns].astype(texts))


def read_events(project: Project) -> pd.DataFrame:
    """The columns that our features use, with the id as `customer` and the time as `moment`."""
    source, quote = project.settings.sources[TABLE], project.warehouse.quote
    others = [
        column for column in (source.amount, *source.columns) if source.types.get(column) not in TIME_TYPES
    ]
    columns = [f"{quote(source.id)} AS customer", f"{quote(source.time)} AS moment", *map(quote, others)]
    sql = f"SELECT {', '.join(columns)} FROM {TABLE} WHERE {quote(source.id)} IS NOT NULL"
    events = as_frame(project.warehouse.stream(Query("the events", sql)))
    return events.assign(moment=pd.to_datetime(events.moment, utc=True).dt.tz_localize(None))


def bg_nbd(project: Project, scored: pd.DataFrame) -> np.ndarray:
    """The chance of no active day within the horizon (Fader, Hardie and Lee, 2005), fitted on the first date."""
    events, first = read_events(project), pd.Timestamp(scored.snapshot_date.min())
    ago = (first - events.moment[events.moment < first].dt.floor("D")).dt.days
    history = ago.groupby(events.customer).agg(["nunique", "max", "min"]).to_numpy(float).T

    def log_likelihoods(logs, active_days, age, recency):
        """Of a history and being alive, and of it and having left."""
        (r, alpha, a, b), repeats = np.exp(logs), active_days - 1
        shared = gammaln(r + repeats) - gammaln(r) + r * np.log(alpha) - betaln(a, b)
        alive = betaln(a, b + repeats) - (r + repeats) * np.log(alpha + age)
        gone = betaln(a + 1, b + np.maximum(repeats - 1, 0)) - (r + repeats) * np.log(alpha + age - recency)
        return shared + alive, np.where(repeats > 0, shared + gone, -np.inf)

    fit = minimize(
        lambda logs: -np.logaddexp(*log_likelihoods(logs, *history)).mean(), np.zeros(4), bounds=[(-9, 9)] * 4
    )
    active_days, age, recency = scored[["active_days", "tenure_days", "recency_days"]].to_numpy(float).T
    alive, gone = log_likelihoods(fit.x, active_days, age, recency)
    (r, alpha, _, _), horizon = np.exp(fit.x), project.settings.data.horizon_days
    silent = ((alpha + age) / (alpha + age + horizon)) ** (r + active_days - 1)
    return 1 - expit(alive - gone) * (1 - silent)


@dataclass(frozen=True)
class FastProp:
    features: dict[str, pd.DataFrame]
    seconds: float  # from the warehouse to the training frame


def fastprop(project: Project, python: Path, **rows: pd.DataFrame) -> FastProp:
    """`rows` are `training` and perhaps `scored`. getML is given their customers, dates and labels for free."""
    source, started = project.settings.sources[TABLE], time.perf_counter()
    events = read_events(project)
    events = events[events.moment < max(pd.Timestamp(frame.snapshot_date.max()) for frame in rows.values())]
    reading = time.perf_counter() - started
    categories = [column for column in source.columns if source.types[column] in ("text", "key")]
    roles = {"join_key": ["customer"], "time_stamp": ["moment"], "categorical": categories}
    roles["numerical"] = [column for column in events.columns[2:] if column not in categories]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "roles.json").write_text(json.dumps(roles))
        types = dict.fromkeys(["customer", *categories], str) | dict.fromkeys(roles["numerical"], float)
        events.astype(types).to_parquet(folder / "events.parquet", index=False)
        for part, frame in rows.items():
            described = {
                "customer": frame[source.id].astype(events.customer.dtype).astype(str),
                # getML also joins the events of that very moment, and a date's own events are its future.
                "moment": pd.to_datetime(frame.snapshot_date) - pd.Timedelta(seconds=1),
                "churned": frame.churned.astype(float),
            }
            pd.DataFrame(described).to_parquet(folder / f"{part}.parquet", index=False)
        script = Path(__file__).with_name("fastprop.py")
        subprocess.run([python, "-I", script, folder], check=True, stdout=subprocess.DEVNULL)
        features = {part: pd.DataFrame(np.load(folder / f"{part}.npy")) for part in rows}
        return FastProp(features, reading + json.loads((folder / "seconds.json").read_text()))
