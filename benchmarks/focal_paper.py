"""The FocalLoss LightGBM paper's tables 6 and 7: thirty 70/30 splits of the credit-card data."""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from churn_models import FocalLightGBMClassifier
from churn_models.arrays import sigmoid
from churn_models.metrics import point_metrics

from .cells import Cell, cell, print_table
from .datasets import load

SPLITS = 30
METRICS = {"auc": "AUC", "recall": "TPR", "f1": "F1", "g_mean": "G-mean"}
# Settings from the paper's tables 4 and 5, and its means from table 6.
MODELS = {
    "SVM": (
        lambda: make_pipeline(StandardScaler(), SVC(C=10_000, gamma=0.001)),
        (0.8461, 0.7266, 0.7616, 0.8376),
    ),
    "RF": (
        lambda: RandomForestClassifier(31, max_depth=11, min_samples_split=50, random_state=0),
        (0.8449, 0.7038, 0.7915, 0.8329),
    ),
    "XGBoost": (
        lambda: XGBClassifier(n_estimators=300, max_depth=4, learning_rate=0.2, n_jobs=1),
        (0.9344, 0.8793, 0.9088, 0.9327),
    ),
    "LightGBM": (
        lambda: LGBMClassifier(
            n_estimators=162,
            max_depth=7,
            num_leaves=65,
            colsample_bytree=0.8,
            subsample=0.6,
            subsample_freq=1,
            verbose=-1,
            n_jobs=1,
        ),
        (0.9910, 0.8691, 0.8954, 0.9258),
    ),
    "FocalLoss LightGBM": (
        lambda: FocalLightGBMClassifier(calibrate=False),
        (0.9937, 0.9418, 0.9045, 0.9573),
    ),
}


def fit(folder: Path, model: str, split: int) -> Cell:
    frame, labels, _ = load(folder, "credit_card")
    estimator = MODELS[model][0]()
    if not isinstance(estimator, FocalLightGBMClassifier):
        frame = pd.get_dummies(frame).to_numpy(dtype=float)
    learn, test, learned_labels, truth = train_test_split(frame, labels, test_size=0.3, random_state=split)
    estimator.fit(learn, learned_labels)
    scores = (
        sigmoid(estimator.decision_function(test)) if model == "SVM" else estimator.predict_proba(test)[:, 1]
    )
    return {"labels": truth, "scores": scores}


def report(folder: Path, plots: Path, *, run: bool) -> None:
    results = {}
    for model in MODELS:
        cells = [
            cell(f"focal/{model}-{split}", partial(fit, folder, model, split), run=run)
            for split in range(SPLITS)
        ]
        if None not in cells:
            results[model] = pd.DataFrame([point_metrics(c["labels"], c["scores"]) for c in cells])[
                list(METRICS)
            ]
    header = ["model", *METRICS.values()]
    means = [
        [
            model,
            *(
                f"{ours:.4f} ({paper:.4f})"
                for ours, paper in zip(splits.mean(), MODELS[model][1], strict=True)
            ),
        ]
        for model, splits in results.items()
    ]
    print_table("credit_card: mean of 30 splits (published)", header, means)
    spreads = [
        [
            model,
            *(
                f"{values.max():.4f} / {values.min():.4f} / {values.std():.4f}"
                for _, values in splits.items()
            ),
        ]
        for model, splits in results.items()
    ]
    print_table("credit_card: stability, as max / min / standard deviation", header, spreads)

    figure, axes = plt.subplots(2, 2, figsize=(12, 8), layout="constrained")
    for (metric, title), panel in zip(METRICS.items(), axes.flat, strict=True):
        panel.set(title=title, xlabel="split")
        for model, splits in results.items():
            panel.plot(splits[metric], marker=".", label=model)
    figure.legend(list(results), loc="outside lower center", ncols=len(MODELS))
    figure.savefig(plots / "focal_stability.png")
