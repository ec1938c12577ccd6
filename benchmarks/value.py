"""Out-of-time error and ranking of expected spend, beside lifetimes' BG/NBD with Gamma-Gamma, and past spend.

python -m benchmarks.value DATA_FOLDER [cdnow] [online_retail_ii] [complete_journey]

The dates are spread evenly, from the middle of a file to the last date whose window it holds. On each, every
model is fitted anew on the days before it, and judged on the customers that a night would score.

"ours" is the expected spend: that if they stay and that if they churn, weighted by a logistic regression's
probability of churn. "value at stake" is their difference, which a night publishes.
"""

import contextlib
import datetime as dt
import io
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from lifetimes import BetaGeoFitter, GammaGammaFitter
from lifetimes.utils import ConvergenceError, summary_data_from_transaction_data
from scipy.special import hyp2f1
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from churn_jobs.project import Project
from churn_jobs.retrain import prepare_tables
from churn_jobs.retrain.history import read_history
from churn_jobs.retrain.spending import read_spending
from churn_jobs.retrain.value import value_columns, value_fitter
from churn_jobs.setup.init import init
from churn_jobs.setup.load import load
from churn_jobs.setup.plan import Request
from churn_jobs.warehouse.queries import Query
from churn_models import Encoder
from churn_models.data.frames import stack
from churn_models.value.figures import spend_errors

DATES, URL, METHODS = 6, "duckdb:///warehouse.duckdb", ("ours", "value at stake", "lifetimes", "past spend")
PENALTIES = (0, 0.001, 0.01, 0.1)  # lifetimes gets the smallest with which it gives numbers


class Log(NamedTuple):
    file: str
    id: str
    time: str
    amount: str
    horizon_days: int


LOGS = {
    "cdnow": Log("cdnow.csv", "customer_id", "date", "dollar_value", 90),
    "online_retail_ii": Log("online_retail_ii.parquet", "CustomerID", "InvoiceDate", "Amount", 90),
    "complete_journey": Log(
        "complete_journey/transactions.parquet", "household_id", "transaction_timestamp", "sales_value", 30
    ),
}


def estimates(data: Path, log: Log, folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each date, a row per customer with each method's estimate, and the spend that followed."""
    load(folder, data / log.file, "purchases", url=URL)
    columns = {"id": log.id, "event_time": log.time, "amount": log.amount}
    init(folder, Request(table="purchases", horizon_days=log.horizon_days, **columns), url=URL)
    with contextlib.closing(Project.open(folder)) as project:
        days, longest = daily_spend(project, log), pd.Timedelta(days=project.settings.data.value_days)
        first, last = days.day.min(), days.day.max()
        for date in pd.date_range(first + (last - first) / 2, last - longest, DATES).normalize():
            past, (ours, window) = days[days.day < date], our_spend(project, date.date())
            others = {
                "lifetimes": lifetimes_spend(past, date, window),
                "past spend": spend_between(past, date - window, date),
                "spend": spend_between(days, date, date + window),
            }
            yield (
                f"{date.date()}, {window.days} days, {len(ours):,} customers",
                ours.assign(**others).fillna(0),
            )


def daily_spend(project: Project, log: Log) -> pd.DataFrame:
    sql = (
        f"SELECT {log.id} AS customer, {log.time}::DATE::TIMESTAMP AS day, round(sum({log.amount}), 2)::DOUBLE"
        f" AS spend FROM purchases WHERE {log.id} IS NOT NULL GROUP BY ALL"
    )
    return stack(list(project.warehouse.stream(Query("daily spend", sql)))).to_pandas()


def spend_between(days: pd.DataFrame, first: pd.Timestamp, until: pd.Timestamp) -> pd.Series:
    return days[days.day.between(first, until, inclusive="left")].groupby("customer").spend.sum()


def our_spend(project: Project, date: dt.date) -> tuple[pd.DataFrame, pd.Timedelta]:
    """With the window. The value model is fitted as `churn retrain` fits it."""
    settings = project.settings
    prepare_tables(project, date)
    history = read_history(project, date, lambda *_: None)
    names = value_columns(settings, project.queries.features())
    encoder = Encoder().fit(history.features.select(names))
    rows, _, days = read_spending(project, history, encoder)
    model, _ = value_fitter(settings, encoder, days)(rows)
    snapshot = stack(list(project.queries.for_model({}, names).stream("snapshot", score_date=date)))
    matrix = encoder.transform(snapshot, date)
    churn = make_pipeline(StandardScaler(), LogisticRegression())
    risk = churn.fit(model.reader(rows.matrix).traits.T, rows.churned).predict_proba(
        model.reader(matrix).traits.T
    )
    columns = {"ours": model.expected_spend(matrix, risk[:, 1]), "value at stake": model.predict(matrix)}
    return pd.DataFrame(columns, snapshot[settings.data.id].to_pandas()), pd.Timedelta(days=days)


def lifetimes_spend(past: pd.DataFrame, date: pd.Timestamp, window: pd.Timedelta) -> pd.Series:
    """It cannot read refunds, so it gets the days with a net purchase, and the overall share that is kept."""
    sales = past[past.spend > 0]
    rows = summary_data_from_transaction_data(
        sales, "customer", "day", "spend", observation_period_end=date, freq_multiplier=7
    )
    repeat = rows[rows.frequency > 0]
    amounts = GammaGammaFitter().fit(repeat.frequency, repeat.monetary_value)
    amount = amounts.conditional_expected_average_profit(rows.frequency, rows.monetary_value)
    return expected_purchases(rows, window.days / 7) * amount * past.spend.sum() / sales.spend.sum()


def expected_purchases(rows: pd.DataFrame, weeks: float) -> pd.Series:
    history = rows.frequency, rows.recency, rows["T"]
    for penalty in PENALTIES:
        with contextlib.suppress(ConvergenceError), contextlib.redirect_stdout(io.StringIO()):
            model = BetaGeoFitter(penalty).fit(*history)
            # With a + b < 1, `predict` takes the log of a negative number for those who bought once.
            # This is its formula for them, without the log.
            r, alpha, a, b = model.params_[["r", "alpha", "a", "b"]]
            share = weeks / (alpha + rows["T"] + weeks)
            once = (a + b - 1) / (a - 1) * (1 - (1 - share) ** r * hyp2f1(r, b, a + b - 1, share))
            purchases = model.predict(weeks, *history).where(rows.frequency > 0, once)
            if np.isfinite(purchases).all():
                return purchases
    raise RuntimeError("BG/NBD gives no numbers.")


def errors_of(estimate: np.ndarray, spend: np.ndarray) -> dict[str, float | None]:
    """The last is no forecast. It takes out the error in the total, such as a season causes."""
    scaled = spend_errors(estimate * spend.sum() / estimate.sum(), spend)
    return {**spend_errors(estimate, spend), "mae_with_true_total": scaled["mae"]}


def figures(dated: dict[str, pd.DataFrame]) -> pd.DataFrame:
    errors = {
        (date, method): errors_of(rows[method].to_numpy(), rows.spend.to_numpy())
        for date, rows in dated.items()
        for method in METHODS
    }
    table = pd.DataFrame(errors).T
    return pd.concat([table, pd.concat({"mean": table.groupby(level=1, sort=False).mean()})])


if __name__ == "__main__":
    for name in sys.argv[2:] or ["cdnow", "online_retail_ii"]:
        with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
            dated = dict(estimates(Path(sys.argv[1]), LOGS[name], Path(scratch)))
        print(f"\n{name}\n{figures(dated).round(3).to_string()}", flush=True)
