"""Qini over repeated splits: our uplift learner, ranking by risk, and scikit-uplift's and causalml's learners.

python -m benchmarks.uplift DATA_FOLDER [--splits 10] [--only NAME]... [--cache FOLDER]

Qini is the area between a ranking's curve and a random list's, in churners kept per 1,000 customers.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from churn_models import UpliftEstimator

from .uplift_data import SIMULATIONS, Split, hillstrom

MOST_FOREST_CELLS = 600_000
SHALLOW = {"n_estimators": 150, "num_leaves": 6, "learning_rate": 0.03, "n_jobs": 1, "verbosity": -1}


def shallow(split: Split, kind: type = LGBMClassifier):
    """200 rows a leaf, or fewer where the smaller arm could not fill ten such leaves."""
    smaller_arm = min(split.treated.sum(), (~split.treated).sum())
    return kind(**SHALLOW, min_child_samples=min(200, smaller_arm // 10))


def default(_: Split):
    return LGBMClassifier(n_jobs=1, verbosity=-1)


def logistic(_: Split):
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.1))


def ours(split: Split) -> np.ndarray:
    """A customer whose uplift is not known gets the average."""
    model = UpliftEstimator().fit(split.train, split.churned, split.treated)
    return np.nan_to_num(model.predict(split.test), nan=model.figures_["average_effect"]["value"])


def by_risk(split: Split) -> np.ndarray:
    model = shallow(split).fit(split.train[~split.treated], split.churned[~split.treated])
    return model.predict_proba(split.test)[:, 1]


def scikit_uplift(name: str, base: Callable, split: Split) -> np.ndarray:
    from sklift import models

    stayed, treated = (pd.Series(flags, split.train.index, int) for flags in (~split.churned, split.treated))
    extra = {"propensity_val": split.treated.mean()} if name == "ClassTransformationReg" else {}
    model = getattr(models, name)(*(base(split) for _ in range(2 if name == "TwoModels" else 1)), **extra)
    return model.fit(split.train, stayed, treated).predict(split.test)


def causalml_meta(name: str, split: Split) -> np.ndarray:
    from causalml.inference import meta

    model, share = getattr(meta, f"Base{name}Regressor")(shallow(split, LGBMRegressor)), split.treated.mean()
    if name == "R":
        model.random_state, model.cv_n_jobs = 0, 1
    stayed, treated = 1.0 - split.churned, split.treated.astype(int)
    model.fit(X=split.train.to_numpy(), treatment=treated, y=stayed, p=np.full(len(stayed), share))
    return model.predict(split.test.to_numpy(), p=np.full(len(split.test), share)).ravel()


def causalml_forest(split: Split) -> np.ndarray:
    from causalml.inference.tree import UpliftRandomForestClassifier

    leaf = min(200, len(split.train) // 20)
    features = max(3, split.train.shape[1] // 3)
    model = UpliftRandomForestClassifier(
        control_name="no",
        n_estimators=60,
        max_depth=5,
        min_samples_leaf=leaf,
        max_features=features,
        random_state=0,
        n_jobs=1,
    )
    arms = np.where(split.treated, "yes", "no")
    model.fit(X=split.train.to_numpy(), treatment=arms, y=(~split.churned).astype(int))
    return model.predict(split.test.to_numpy()).ravel()


PEERS: dict[str, Callable[[Split], np.ndarray]] = {
    "risk": by_risk,
    "sklift two LightGBMs": partial(scikit_uplift, "TwoModels", shallow),
    "sklift two default LightGBMs": partial(scikit_uplift, "TwoModels", default),
    "sklift one default LightGBM": partial(scikit_uplift, "SoloModel", default),
    "sklift two logistic": partial(scikit_uplift, "TwoModels", logistic),
    "sklift one LightGBM": partial(scikit_uplift, "SoloModel", shallow),
    "sklift transformed outcome": partial(
        scikit_uplift, "ClassTransformationReg", partial(shallow, kind=LGBMRegressor)
    ),
    "causalml X": partial(causalml_meta, "X"),
    "causalml R": partial(causalml_meta, "R"),
    "causalml DR": partial(causalml_meta, "DR"),
    "causalml forest": causalml_forest,
}


def qini(split: Split, scores: np.ndarray) -> float:
    place = (pd.Series(np.asarray(scores)).rank().to_numpy() - 0.5) / len(scores)
    return 1000 * float(np.mean(split.effects * (place - 0.5)))


def peer_qinis(folder: Path, name: str, seed: int) -> dict[str, float]:
    split = experiments(folder)[name](seed).one_hot()
    too_slow = [causalml_forest] if split.train.size > MOST_FOREST_CELLS else []
    return {label: qini(split, rank(split)) for label, rank in PEERS.items() if rank not in too_slow}


def experiments(folder: Path) -> dict[str, Callable[[int], Split]]:
    emails = {
        f"hillstrom {who.lower()}": partial(hillstrom, folder, f"{who} E-Mail") for who in ("Womens", "Mens")
    }
    return emails | {name: simulation.split for name, simulation in SIMULATIONS.items()}


def summary(results: pd.DataFrame) -> pd.Series:
    """`results` has a row for each split. The lead is over the library's learner with the best mean."""
    means = results.mean()
    lead = results["ours"] - results[means.drop(["ours", "risk"]).idxmax()]
    return pd.concat([means, pd.Series({"our lead": lead.mean(), "its standard error": lead.sem()})])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--only", action="append", help="An experiment's name. Default: all.")
    parser.add_argument("--cache", help="Keeps the peers' results. Empty it after changing them or the data.")
    arguments, table = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    of_peers = Memory(arguments.cache, verbose=0).cache(peer_qinis)
    for name, make in experiments(arguments.data).items():
        if name in (arguments.only or [name]):
            rows = [
                {"ours": qini(split, ours(split)), **of_peers(arguments.data, name, seed)}
                for seed, split in enumerate(map(make, range(arguments.splits)))
            ]
            table[name] = summary(pd.DataFrame(rows))
    print(pd.DataFrame(table).round(2).to_string())
