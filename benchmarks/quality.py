"""The default preset beside the usual peers, on customers that none of them has seen.

python -m benchmarks.quality DATA_FOLDER [--sets telecom bank] [--cached]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from churn_models import train
from churn_models.metrics import paired_auc_difference, point_metrics

from .cells import CACHE, Cell, cell, print_table
from .datasets import SOURCES, load

PEERS = ("logistic", "LightGBM", "CatBoost")
OURS = {
    "default": "churn_probability",
    "its net": "coattention_probability",
    "its trees": "focal_probability",
}


def folds(labels: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels))


def bundle_folder(name: str, fold: int) -> Path:
    return CACHE / "quality" / f"{name}-bundle-{fold}"


def fit_ours(folder: Path, name: str, fold: int) -> Cell:
    frame, labels, ids = load(folder, name)
    learn, test = folds(labels)[fold]
    bundle = train(frame.iloc[learn], labels[learn], ids=ids[learn]).bundle
    bundle.save(bundle_folder(name, fold))
    scores = bundle.score(frame.iloc[test])
    return {model: scores[column].to_numpy() for model, column in OURS.items()}


def fit_peers(folder: Path, name: str, fold: int) -> Cell:
    """Each with its library's defaults, and categories handled in its library's own way."""
    frame, labels, _ = load(folder, name)
    learn, test = folds(labels)[fold]
    categories = list(frame.select_dtypes(object))
    frame = frame.astype(dict.fromkeys(categories, "category"))
    prepare = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), categories),
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
    )
    peers = (
        make_pipeline(prepare, LogisticRegression(max_iter=2000)),
        LGBMClassifier(verbose=-1, n_jobs=1),
        CatBoostClassifier(cat_features=categories, verbose=False, thread_count=1, allow_writing_files=False),
    )
    return {
        peer: model.fit(frame.iloc[learn], labels[learn]).predict_proba(frame.iloc[test])[:, 1]
        for peer, model in zip(PEERS, peers, strict=True)
    }


def compare(folder: Path, name: str, *, run: bool) -> None:
    peers, ours = (
        [cell(f"quality/{name}-{who}-{fold}", partial(fit, folder, name, fold), run=run) for fold in range(5)]
        for who, fit in (("peers", fit_peers), ("default", fit_ours))
    )
    if None in peers + ours:
        print(f"\n{name} is left out: its fits are not cached.")
        return
    _, labels, _ = load(folder, name)
    truths = [labels[test] for _, test in folds(labels)]
    scores = {model: [fit[model] for fit in (peers if model in PEERS else ours)] for model in (*PEERS, *OURS)}
    pooled = pd.DataFrame({model: np.concatenate(parts) for model, parts in scores.items()})
    truth, rows = np.concatenate(truths), []
    for model, parts in scores.items():
        auc = np.mean([point_metrics(*pair)["auc"] for pair in zip(truths, parts, strict=True)])
        metrics = point_metrics(truth, pooled[model])
        _, low, high = paired_auc_difference(truth, pooled["default"], pooled[model])
        figures = [f"{value:.4f}" for value in (auc, metrics["brier"], metrics["calibration_error"])]
        rows.append([model, *figures, "" if model == "default" else f"{low:+.4f} to {high:+.4f}"])
    seconds = np.mean([fit["cpu_seconds"] for fit in ours])
    header = ["model", "mean AUC", "Brier", "calibration error", "default's pooled AUC lead (95%)"]
    print_table(f"{name}: {seconds:.0f} CPU-seconds a training", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds telecom.csv and the others")
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--cached", action="store_true", help="fit nothing; show what is already done")
    arguments = parser.parse_args()
    for name in arguments.sets:
        compare(arguments.data, name, run=not arguments.cached)


if __name__ == "__main__":
    main()
