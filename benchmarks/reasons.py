"""How well the reasons, which explain the trees, hold for the blend that is published, and what their sentences cost.

python -m benchmarks.reasons DATA_FOLDER [--sets telecom bank]
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import logit

from churn_models import Bundle

from .cells import cell, print_table
from .datasets import SOURCES, load
from .quality import SEED, bundle_folder, fit_ours, key, split

CUSTOMERS, ORDERS = 150, 200
TIMED_BLOCKS, BLOCK_ROWS = 30, 10_000


def blend_shapley(bundle: Bundle, row: np.ndarray, background: np.ndarray, seed: int) -> np.ndarray:
    """Turn random other customers into this one, a column at a time in random order, and credit each step."""
    random, columns = np.random.default_rng(seed), len(row)
    turn = random.random((ORDERS, columns)).argsort(axis=1)
    others = background[random.integers(len(background), size=ORDERS)]
    mixed = np.where(turn[:, None, :] < np.arange(columns + 1)[:, None], row, others[:, None, :])
    risks = bundle.predict(mixed.reshape(-1, columns))["churn_probability"].to_numpy().clip(1e-12, 1 - 1e-12)
    return np.take_along_axis(np.diff(logit(risks).reshape(ORDERS, -1)), turn, axis=1).mean(axis=0)


def sentence_seconds(bundle: Bundle, matrix: np.ndarray) -> float:
    """CPU time beyond the SHAP values, a block at a time as in a worker."""
    block = matrix[np.arange(BLOCK_ROWS) % len(matrix)]
    contributions, start = bundle.contributions(block), time.process_time()
    for _ in range(TIMED_BLOCKS):
        bundle.explainer().sentences(block, contributions)
    return time.process_time() - start


def agreement(folder: Path, name: str) -> list[str]:
    cell(key(name, "default", SEED), partial(fit_ours, folder, name, SEED))
    bundle = Bundle.load(bundle_folder(name, SEED), threads=1)
    frame, labels, _ = load(folder, name)
    matrix = bundle.encoder.transform(frame.iloc[split(labels, SEED)[1]])
    at_risk = matrix[bundle.predict(matrix)["churn_probability"] >= bundle.threshold]
    flagged, seconds = at_risk[:CUSTOMERS], sentence_seconds(bundle, at_risk)
    reasons, _ = bundle.top_reasons(flagged)
    blend = np.array([blend_shapley(bundle, row, matrix, seed) for seed, row in enumerate(flagged)])
    leading = np.argsort(-blend, axis=1)[:, :3]
    shares = (
        reasons[:, 0] == leading[:, 0],
        (reasons[:, :1] == leading).any(axis=1),
        (np.take_along_axis(blend, reasons, axis=1) > 0)[reasons >= 0],
    )
    return [name, str(len(flagged)), *(f"{share.mean():.0%}" for share in shares), f"{seconds:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds telecom.csv and the others")
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=list(SOURCES))
    arguments = parser.parse_args()
    header = [
        "data",
        "customers",
        "first reason is the blend's first",
        "is in its top three",
        "reasons that raise it",
        f"CPU seconds for the sentences of {TIMED_BLOCKS * BLOCK_ROWS:,}",
    ]
    print_table(
        "Reasons against the blend", header, [agreement(arguments.data, name) for name in arguments.sets]
    )


if __name__ == "__main__":
    main()
