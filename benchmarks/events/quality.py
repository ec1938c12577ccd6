"""Each model is trained as of the first score date. Each date's scores are then set against what happened next."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from churn_jobs.monitoring.performance import SCORE_COLUMNS
from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_jobs.score import score

from .logs import Log, as_frame, scored_frame, training_frame
from .peers import bg_nbd, fastprop, fixed_lightgbm

MODELS = {
    "bg-nbd": "BG/NBD",
    "getml": "getML's features, LightGBM",
    "features": "our features, LightGBM",
    "product": "`churn retrain` and `score`",
}


def mean_aucs(project: Project, log: Log, models: list[str], getml: Path) -> dict[str, float]:
    training, scored = training_frame(project, log.dates[0]), scored_frame(project, log.dates)

    def with_getml() -> np.ndarray:
        features = fastprop(project, getml, training=training, scored=scored).features
        return fixed_lightgbm(features["training"], training.churned, features["scored"])

    risks = {
        "bg-nbd": lambda: bg_nbd(project, scored),
        "getml": with_getml,
        "features": lambda: fixed_lightgbm(
            training[list(project.queries.features())], training.churned, scored
        ),
        "product": lambda: published_risks(project, log, scored),
    }
    return {MODELS[model]: mean_auc(scored, risks[model]()) for model in models}


def published_risks(project: Project, log: Log, scored: pd.DataFrame) -> np.ndarray:
    retrain(project, as_of=log.dates[0])
    published = pd.concat(
        as_frame(project.store.nights.scores(night.date, SCORE_COLUMNS)).assign(date=night.date)
        for night in score(project, log.dates, backfill=True)
    )
    risks = published.set_index(["customer_id", "date"]).churn_probability
    return risks.loc[pd.MultiIndex.from_frame(scored[[log.id, "snapshot_date"]])].to_numpy()


def mean_auc(scored: pd.DataFrame, risks: np.ndarray) -> float:
    dates = scored.assign(risk=risks).groupby("snapshot_date")
    return float(np.mean([roc_auc_score(rows.churned, rows.risk) for _, rows in dates]))
