"""The CoAttention paper's tables and plots, under its own protocol and under a leak-free one."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import roc_curve

from churn_models.metrics import interval_metrics, point_metrics

from .cells import Cell, print_table
from .coattention_fits import BASELINES, NETS, PROTOCOLS, SETTINGS, fit, fit_default_preset

# F1 in percent on telecom, bank and insurance, from the paper's tables 4 to 11.
PUBLISHED = {
    "LR": (89.85, 81.85, 90.99),
    "SVM": (85.28, 94.40, 83.02),
    "KNN": (92.63, 89.28, 92.10),
    "DT": (94.02, 89.05, 89.22),
    "AdaBoost": (94.56, 89.22, 90.26),
    "CatBoost": (92.87, 88.91, 89.57),
    "GBDT": (93.34, 90.26, 91.05),
    "MLP": (93.01, 89.02, 92.90),
    "LSTM": (93.73, 91.15, 96.15),
    "CNN-LSTM": (95.42, 92.73, 96.39),
    "CNN": (94.95, 92.41, 96.32),
    "BiLSTM": (94.46, 91.80, 96.53),
    "CNN+CoAttention": (96.37, 94.06, 96.58),
    "BiLSTM+CoAttention": (94.82, 93.77, 96.60),
    "CNN-BiLSTM": (96.29, 95.29, 97.14),
    "CNN-BiLSTM+SENet": (96.54, 95.76, None),
    "CNN-BiLSTM+CBAM": (96.84, 96.57, None),
    "Proposed": (97.15, 97.17, 97.68),
}
PLOTTED = ("CNN", "BiLSTM", "CNN-BiLSTM", "Proposed")
Results = dict[tuple[str, str, str], list[Cell]]  # by data, protocol and model: a cell per fold


def report(folder: Path, plots: Path, *, folds: int, models: list[str], run: bool) -> None:
    results: Results = {}
    for model in (*NETS, *BASELINES):  # the proposed net first, so that a short run has the main figures
        for protocol in PROTOCOLS:
            for data in SETTINGS:
                cells = [
                    fit(folder, data, protocol, model, fold, run=run and model in models)
                    for fold in range(folds)
                ]
                if done := [cell for cell in cells if cell]:
                    results[data, protocol, model] = done
    for number, data in enumerate(SETTINGS):
        _print_models(results, data, number)
        _print_protocols(
            results, data, [fit_default_preset(folder, data, fold, run=run) for fold in range(folds)]
        )
    _plot_roc(results, plots / "coattention_roc.png")
    _plot_error_bars(results, plots / "coattention_f1.png")


def _percents(cells: list[Cell] | None, names: tuple[str, ...]) -> list[str]:
    if not cells:
        return ["left out"] * len(names)
    metrics = [
        point_metrics(c["labels"], c["scores"], threshold=float(c.get("threshold", 0.5))) for c in cells
    ]
    return [f"{100 * np.mean([fold[name] for fold in metrics]):.2f}" for name in names]


def _print_models(results: Results, data: str, number: int) -> None:
    rows = [
        [
            model,
            f"{published[number]:.2f}" if published[number] else "",
            *_percents(results.get((data, "paper", model)), ("f1", "accuracy", "precision", "recall")),
            *_percents(results.get((data, "leak_free", model)), ("f1", "auc")),
        ]
        for model, published in PUBLISHED.items()
    ]
    header = [
        "model",
        "published F1",
        "F1",
        "accuracy",
        "precision",
        "recall",
        "leak-free F1",
        "leak-free AUC",
    ]
    print_table(f"{data}: baselines, ablations and attention blocks", header, rows)


def _print_protocols(results: Results, data: str, default_preset: list[Cell | None]) -> None:
    names = ("accuracy", "precision", "recall", "f1", "auc")
    runs = {protocol: results.get((data, protocol, "Proposed"), []) for protocol in PROTOCOLS}
    runs["default preset"] = [cell for cell in default_preset if cell]
    runs["its small net"] = [{**cell, "scores": cell["net_scores"]} for cell in runs["default preset"]]
    rows = [
        [name, *_percents(cells, names), str(len(cells)), f"{sum(cell['cpu_seconds'] for cell in cells):.0f}"]
        for name, cells in runs.items()
    ]
    print_table(f"{data}: the proposed net by protocol", ["protocol", *names, "folds", "CPU-seconds"], rows)


def _pooled(cells: list[Cell]) -> tuple[np.ndarray, ...]:
    return tuple(np.concatenate([cell[name] for cell in cells]) for name in ("labels", "scores"))


def _plot_roc(results: Results, path: Path) -> None:
    figure, axes = plt.subplots(len(PROTOCOLS), len(SETTINGS), figsize=(12, 11), layout="constrained")
    for protocol, row in zip(PROTOCOLS, axes, strict=True):
        for data, panel in zip(SETTINGS, row, strict=True):
            panel.set(title=f"{data}, {protocol}", xlabel="false positive rate", ylabel="true positive rate")
            for colour, model in enumerate((*PLOTTED, "LR")):
                if cells := results.get((data, protocol, model)):
                    label = f"{model} ({point_metrics(*_pooled(cells))['auc']:.3f})"
                    panel.plot(*roc_curve(*_pooled(cells))[:2], f"C{colour}", label=label)
                    panel.legend(loc="lower right")
    figure.savefig(path)


def _plot_error_bars(results: Results, path: Path) -> None:
    figure, axes = plt.subplots(1, len(SETTINGS), figsize=(12, 4), layout="constrained")
    for data, panel in zip(SETTINGS, axes, strict=True):
        panel.set(title=f"{data}, paper protocol", ylabel="F1, with its 95% bootstrap interval")
        for model in PLOTTED:
            if cells := results.get((data, "paper", model)):
                f1 = interval_metrics(*_pooled(cells))["f1"]
                panel.errorbar([model], [f1["value"]], f1["value"] - f1["low"], fmt="C0o", capsize=4)
    figure.savefig(path)
