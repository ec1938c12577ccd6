"""The learner's tree parts, and the one small set of trees that is saved in their place."""

from typing import Any, NamedTuple

import lightgbm as lgb
import numpy as np

from ..arrays import Floats, sigmoid
from .problem import Problem

FEWEST_TREES, MOST_TREES, PATIENCE = 20, 250, 20
TREES: dict[str, Any] = {
    "objective": "l2",
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "num_threads": 1,
    "num_leaves": 8,
    "max_depth": 4,
    "learning_rate": 0.08,
    "bagging_freq": 1,
    "bagging_fraction": 0.7,
}
OF_CHURN = TREES | {
    "objective": "binary",
    "extra_trees": True,
    "min_data_in_leaf": 50,
    "min_sum_hessian_in_leaf": 3,
    "lambda_l2": 5,
}
_OF_EFFECT = TREES | {
    "boost_from_average": False,
    "learning_rate": 0.04,
    "bagging_fraction": 0.5,
    "feature_fraction": 0.5,
    "min_sum_hessian_in_leaf": 10,
    "lambda_l2": 30,
}
# Tried only if the shallow trees still improve at the last one.
_DEEP = {"num_leaves": 24, "max_depth": 7, "learning_rate": 0.12}


class Boosted(NamedTuple):
    held_out: Floats
    is_deep: bool


def boost_effect(problem: Problem, seed: int) -> Boosted:
    """Trees that look for the effect alone."""
    data = lgb.Dataset(problem.design.astype(np.float32), problem.target, weight=problem.weights)
    boosters, is_deep = _cross_validate(problem, data, _OF_EFFECT | {"seed": seed})
    pairs = zip(boosters, problem.held_out, strict=True)
    return Boosted(np.concatenate([_margins(one, problem.design[rows]) for one, rows in pairs]), is_deep)


def boost_churn(problem: Problem, seed: int) -> Boosted:
    """An S-learner: trees that correct the risk, with the arm as one more column."""
    experiment = problem.experiment
    expected = np.clip(experiment.churned + experiment.kept, 0.005, 0.995)
    start = np.log(expected / (1 - expected))
    design = np.column_stack([problem.design, experiment.treated]).astype(np.float32)
    data = lgb.Dataset(design, experiment.churned, init_score=start)
    boosters, is_deep = _cross_validate(problem, data, OF_CHURN | {"seed": seed})

    def churn_if(treated: bool) -> Floats:
        design[:, -1] = treated
        pairs = zip(boosters, problem.held_out, strict=True)
        return np.concatenate([sigmoid(start[rows] + _margins(one, design[rows])) for one, rows in pairs])

    return Boosted(problem.as_target(churn_if(False) - churn_if(True)), is_deep)


def imitate(problem: Problem, predictions: Floats, is_deep: bool, seed: int) -> str:
    """Trees that give the held-out predictions. They average the folds' models, and are quick to score."""
    trees, rate = (400, 0.3) if is_deep else (70, 0.15)
    data = lgb.Dataset(problem.design[problem.rows].astype(np.float32), predictions)
    return lgb.train(TREES | {"learning_rate": rate, "seed": seed}, data, trees).model_to_string()


def _cross_validate(
    problem: Problem, data: lgb.Dataset, shallow: dict[str, Any]
) -> tuple[list[lgb.Booster], bool]:
    """A model without each held-out fold, and whether they are deep."""
    everyone = np.arange(len(problem.target))
    folds = [(np.delete(everyone, rows), rows) for rows in problem.held_out]
    tried = []
    for settings in (shallow, shallow | _DEEP):
        stop = lgb.early_stopping(PATIENCE, verbose=False)
        found: Any = lgb.cv(settings, data, MOST_TREES, folds, callbacks=[stop], return_cvbooster=True)
        models, losses = found["cvbooster"], next(found[name] for name in found if name.endswith("-mean"))
        for booster in models.boosters:
            booster.best_iteration = max(FEWEST_TREES, len(losses))
        tried.append((min(losses), models.boosters, settings is not shallow))
        if len(losses) < MOST_TREES - PATIENCE:
            break
    return min(tried, key=lambda one: one[0])[1:]


def _margins(booster: lgb.Booster, design: Any) -> Floats:
    return np.asarray(booster.predict(design, raw_score=True, num_threads=1))
