"""One fit of one of the CoAttention paper's models, on one fold, under one protocol."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from catboost import CatBoostClassifier
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from churn_models import train
from churn_models.arrays import sigmoid
from churn_models.data.encoder import Encoder
from churn_models.data.net_inputs import OneHotInputs
from churn_models.network.fitting import fit_net
from churn_models.network.resampling import smote_enn
from churn_models.settings import NetSettings

from .cells import Cell, cell
from .datasets import load

# "paper" resamples and then splits; "leak_free" splits and resamples the training rows alone.
PROTOCOLS = ("paper", "leak_free", "no_resampling")
FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)
SETTINGS = {
    "telecom": NetSettings(kernel_size=5, reduction=8),
    "bank": NetSettings(kernel_size=7, reduction=16),
    "insurance": NetSettings(kernel_size=3, reduction=16),
}
NETS = {
    "Proposed": {},
    "CNN": {"attention": None, "units": 0},
    "CNN+CoAttention": {"units": 0},
    "CNN-BiLSTM": {"attention": None},
    "CNN-BiLSTM+SENet": {"attention": "se"},
    "CNN-BiLSTM+CBAM": {"attention": "cbam"},
    "BiLSTM": {"attention": None, "filters": 0},
    "BiLSTM+CoAttention": {"filters": 0},
    "LSTM": {"attention": None, "filters": 0, "bidirectional": False},
    "CNN-LSTM": {"attention": None, "bidirectional": False},
}
# The paper gives no settings for its baselines, so each has its library's defaults.
BASELINES = {
    "LR": lambda: LogisticRegression(max_iter=1000),
    "SVM": SVC,
    "KNN": KNeighborsClassifier,
    "DT": lambda: DecisionTreeClassifier(random_state=0),
    "AdaBoost": lambda: AdaBoostClassifier(random_state=0),
    "CatBoost": lambda: CatBoostClassifier(verbose=False, thread_count=1, allow_writing_files=False),
    "GBDT": lambda: GradientBoostingClassifier(random_state=0),
    "MLP": lambda: MLPClassifier(random_state=0),
}


def fit(folder: Path, data: str, protocol: str, model: str, fold: int, *, run: bool = True) -> Cell | None:
    def compute() -> Cell:
        inputs, labels, test_inputs, test_labels = _split(folder, data, protocol, fold)
        if model in NETS:
            net = fit_net(
                inputs, labels, np.ones(len(labels)), replace(SETTINGS[data], **NETS[model]), seed=0
            )
            return {"labels": test_labels, "scores": sigmoid(net.margins(test_inputs))}
        fitted = BASELINES[model]().fit(inputs[:, :, 0], labels)
        if model == "SVM":
            return {"labels": test_labels, "scores": sigmoid(fitted.decision_function(test_inputs[:, :, 0]))}
        return {"labels": test_labels, "scores": fitted.predict_proba(test_inputs[:, :, 0])[:, 1]}

    return cell(f"coattention/{data}-{protocol}-{model}-{fold}", compute, run=run)


def fit_default_preset(folder: Path, data: str, fold: int, *, run: bool = True) -> Cell | None:
    """What users get, tested on the same customers as the leak-free fits, at its own threshold."""

    def compute() -> Cell:
        frame, labels, ids = load(folder, data)
        learn, test = list(FOLDS.split(labels, labels))[fold]
        bundle = train(frame.iloc[learn], labels[learn], ids=ids[learn]).bundle
        scores = bundle.score(frame.iloc[test])
        return {
            "labels": labels[test],
            "scores": scores["churn_probability"].to_numpy(),
            "net_scores": scores["coattention_probability"].to_numpy(),
            "threshold": np.array(bundle.threshold),
        }

    return cell(f"coattention/{data}-default-preset-{fold}", compute, run=run)


@cache
def _split(folder: Path, data: str, protocol: str, fold: int) -> tuple[np.ndarray, ...]:
    frame, labels, _ = load(folder, data)
    frame = frame.fillna(0).replace({"No internet service": "No", "No phone service": "No"})  # section 3.2.1
    encoder = Encoder().fit(frame)
    matrix = encoder.transform(frame)
    if protocol == "paper":
        inputs = OneHotInputs.fit(matrix, encoder.level_counts_).transform(matrix)
        inputs, labels, _ = smote_enn(inputs, labels, np.ones(len(labels)), seed=0)
        learn, test = list(FOLDS.split(labels, labels))[fold]
        return inputs[learn], labels[learn], inputs[test], labels[test]
    learn, test = list(FOLDS.split(labels, labels))[fold]
    inputs = OneHotInputs.fit(matrix[learn], encoder.level_counts_).transform(matrix)
    learned = inputs[learn], labels[learn]
    if protocol == "leak_free":
        learned = smote_enn(*learned, np.ones(len(learn)), seed=0)[:2]
    return *learned, inputs[test], labels[test]
