"""The default preset beside AutoGluon's tree models: the same customers, on the same cores.

python -m benchmarks.quality DATA_FOLDER --autogluon PYTHON [--sets telecom bank] [--seeds 1 2] [--cores 1]

PYTHON is an interpreter that has autogluon.tabular[lightgbm,catboost,xgboost]. Finished fits are kept in
benchmarks/.cache/quality, so delete that folder to measure again.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from churn_models import Bundle, train
from churn_models.metrics import point_metrics

from .cells import CACHE, Cell, cell, clocks, print_table
from .datasets import SOURCES, load

SETS = ("telecom", "bank", "credit_card", "insurance", "iranian", "ecommerce")
SEED, TIMED_ROWS = 1, 20_000


def split(labels: np.ndarray, seed: int) -> list[np.ndarray]:
    """The rows to learn from, and the rows to test on."""
    rows = np.arange(len(labels))
    return train_test_split(rows, test_size=0.3, stratify=labels, random_state=seed)


def cores() -> int:
    return len(os.sched_getaffinity(0))


def key(name: str, who: str, seed: int) -> str:
    return f"quality/{name}-{who}-{seed}-on{cores()}"


def bundle_folder(name: str, seed: int) -> Path:
    return CACHE / "quality" / f"{name}-bundle-{seed}"


def fit_ours(folder: Path, name: str, seed: int) -> Cell:
    frame, labels, ids = load(folder, name)
    learn, test = split(labels, seed)
    started = clocks()
    train(frame.iloc[learn], labels[learn], ids=ids[learn]).bundle.save(bundle_folder(name, seed))
    training = clocks() - started
    bundle = Bundle.load(bundle_folder(name, seed), threads=cores())
    scores, timed = bundle.score(frame.iloc[test]), frame.iloc[np.resize(test, TIMED_ROWS)]
    started = clocks()
    bundle.score(timed)
    return {
        "scoring": clocks() - started,
        "training": training,
        "blend": scores["churn_probability"].to_numpy(),
        "net": scores["coattention_probability"].to_numpy(),
        "trees": scores["focal_probability"].to_numpy(),
    }


def fit_autogluon(folder: Path, name: str, seed: int, python: str) -> Cell:
    frame, labels, _ = load(folder, name)
    learn, test = split(labels, seed)
    parts = {
        "learn": frame.assign(churned=labels).iloc[learn],
        "test": frame.iloc[test],
        "timed": frame.iloc[np.resize(test, TIMED_ROWS)],
    }
    script = Path(__file__).with_name("autogluon_fit.py")
    with tempfile.TemporaryDirectory() as files:
        for part, rows in parts.items():
            rows.to_parquet(Path(files, f"{part}.parquet"), index=False)
        subprocess.run([python, "-P", script, files, str(cores())], check=True)
        with np.load(Path(files, "result.npz")) as result:
            return dict(result)


def figures(labels: np.ndarray, fits: dict[int, Cell], clock: int) -> dict[str, float]:
    """Means over the splits."""
    rows = []
    for seed, fit in fits.items():
        metrics = point_metrics(labels[split(labels, seed)[1]], fit["blend"])
        rows.append(
            {
                "AUC": metrics["auc"],
                "calibration error": metrics["calibration_error"],
                "training seconds": fit["training"][clock],
                "rows a second": TIMED_ROWS / fit["scoring"][clock],
            }
        )
    return pd.DataFrame(rows).mean().to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds telecom.csv and the others")
    parser.add_argument("--autogluon", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[SEED], help="one for each 70/30 split")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU-seconds, as on a busy machine")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-arguments.cores :])

    fitters = {"default": fit_ours, "AutoGluon": partial(fit_autogluon, python=arguments.autogluon)}
    results = {}
    for name in arguments.sets:
        _, labels, _ = load(arguments.data, name)
        for who, fit in fitters.items():
            fits = {
                seed: cell(key(name, who, seed), partial(fit, arguments.data, name, seed))
                for seed in arguments.seeds
            }
            results[name, who] = figures(labels, fits, clock=int(arguments.cpu_time))

    table = pd.DataFrame(results).T.unstack(sort=False)
    table.loc["mean"] = table.mean()
    styles = {"AUC": ".4f", "calibration error": ".3f", "training seconds": ".0f", "rows a second": ",.0f"}
    rows = [
        [
            name,
            *(
                " / ".join(format(row[figure, who], style) for who in fitters)
                for figure, style in styles.items()
            ),
        ]
        for name, row in table.iterrows()
    ]
    print_table(" / ".join(fitters), ["data", *styles], rows)


if __name__ == "__main__":
    main()
