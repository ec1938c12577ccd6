"""Trains and times AutoGluon's tree models for `quality.py`, in a Python that need not hold this project.

python autogluon_fit.py FOLDER CORES
"""

import sys
import time
from pathlib import Path

import catboost  # noqa: F401 (imported here, so that no import is timed)
import lightgbm  # noqa: F401
import numpy as np
import pandas as pd
import xgboost  # noqa: F401
from autogluon.tabular import TabularPredictor

MODELS = {
    "GBM": [{"extra_trees": True, "ag_args": {"name_suffix": "XT"}}, {}],
    "CAT": {},
    "XGB": {},
    "RF": {},
    "XT": {},
}


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def main(folder: Path, cores: int) -> None:
    learn, test, timed = (pd.read_parquet(folder / f"{name}.parquet") for name in ("learn", "test", "timed"))
    predictor = TabularPredictor("churned", eval_metric="roc_auc", path=str(folder / "models"), verbosity=0)
    started = clocks()
    predictor.fit(
        learn,
        hyperparameters=MODELS,
        num_bag_folds=5,
        num_cpus=cores,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    training = clocks() - started
    predictor.persist()
    probabilities = predictor.predict_proba(test)[1].to_numpy()
    started = clocks()
    predictor.predict_proba(timed)
    np.savez(folder / "result.npz", blend=probabilities, training=training, scoring=clocks() - started)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
