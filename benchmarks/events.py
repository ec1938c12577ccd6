"""Out-of-time AUC on cdnow.csv, from `churn init --event-time` with no SQL written, beside recency alone.

python -m benchmarks.events DATA_FOLDER

The model is trained as of the first score date. Each date's scores are then set against what happened next.
"""

import datetime as dt
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

from churn_jobs.monitoring.performance import SCORE_COLUMNS
from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_jobs.score import score
from churn_jobs.setup.init import init
from churn_jobs.setup.load import load
from churn_jobs.setup.plan import Request
from churn_models.data.frames import stack
from churn_models.metrics import paired_auc_difference

# The file ends on 1998-06-30, so the last date's 90 days are just complete.
DATES = [dt.date(1998, 1, 1) + dt.timedelta(days=30 * month) for month in range(4)]


def scores_and_outcomes(data: Path, folder: Path, **model: int) -> pd.DataFrame:
    """One row per date and customer scored. `model` overrides settings under [model]."""
    load(folder, data / "cdnow.csv", "purchases")
    request = Request(table="purchases", id="customer_id", event_time="date", amount="dollar_value")
    init(folder, request, settings={"model": model})
    project = Project.open(folder)
    retrain(project, as_of=DATES[0])
    return pd.concat(_night(project, night.date) for night in score(project, DATES, backfill=True))


def _night(project: Project, date: dt.date) -> pd.DataFrame:
    queries = (project.queries.stream(name, score_date=date) for name in ("snapshot", "outcomes"))
    scored, snapshot, outcomes = (
        stack(list(batches)).to_pandas().set_index("customer_id")
        for batches in (project.store.nights.scores(date, SCORE_COLUMNS), *queries)
    )
    return scored.join(snapshot.recency_days).join(outcomes.churned).assign(score_date=date).reset_index()


def compare(rows: pd.DataFrame) -> dict[str, float]:
    churned, model, recency = (
        rows[name].to_numpy() for name in ("churned", "churn_probability", "recency_days")
    )
    gain, low, high = paired_auc_difference(churned, model, recency, groups=rows.customer_id.to_numpy())
    return {
        "rows": len(rows),
        "churn rate": churned.mean(),
        "mean probability": model.mean(),
        "model AUC": roc_auc_score(churned, model),
        "recency AUC": roc_auc_score(churned, recency),
        "gain": gain,
        "low": low,
        "high": high,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        scored = scores_and_outcomes(Path(sys.argv[1]), Path(scratch))
    figures = {str(date): compare(rows) for date, rows in [*scored.groupby("score_date"), ("all", scored)]}
    print(pd.DataFrame(figures).T.round(3).to_string())
