"""The uplift learner in scikit-learn's style, for a raw DataFrame."""

from dataclasses import dataclass
from typing import Any, Self

import lightgbm as lgb
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ..arrays import Floats, Mask
from ..data.encoder import Encoder, LevelMap
from ..data.frames import Frame
from ..data.rows import hash_ids
from ..errors import DataError
from .assignment import require_random
from .boosting import OF_CHURN
from .design import design_of, learn_terms
from .experiment import Assignment, Experiment, require_enough
from .fitting import fit_uplift
from .support import DAYS_OF_AGEING

RISK_TREES = 100


@dataclass(kw_only=True, eq=False, repr=False)
class UpliftEstimator(BaseEstimator):
    """Learns from a randomised experiment how much a contact lowers each customer's churn probability.

    It is the R-learner of "Quasi-Oracle Estimation of Heterogeneous Treatment Effects" (Nie and Wager).
    After `fit`, `figures_` has the average effect, the Qini curve and `beats_risk`, all from held-out rows.
    Date columns count back from `as_of` (today).

    >>> random = np.random.default_rng(0)
    >>> frame = pd.DataFrame({"plan": ["monthly", "yearly"] * 1000})
    >>> treated = random.random(2000) < 0.5
    >>> churned = random.random(2000) < np.where(treated & (frame["plan"] == "monthly"), 0.1, 0.4)
    >>> UpliftEstimator().fit(frame, churned, treated).predict(frame.head(2)) > 0.15
    array([ True, False])
    """

    level_map: LevelMap | None = None
    as_of: Any = None
    random_state: int = 0

    def fit(self, X: Any, y: Any, treatment: Any, *, propensity: Any = None, ids: Any = None) -> Self:
        """`y` is 1 for churn, and `treatment` 1 for contacted.

        `propensity` is each row's chance of being treated, if it varies. Give `ids` if customers repeat.
        """
        frame, churned, treated = _as_frame(X), _flags("y", y), _flags("treatment", treatment)
        check_consistent_length(frame, churned, treated, ids)
        customers = hash_ids(np.arange(len(treated)) if ids is None else ids)
        require_enough(customers, treated, churned)
        chances = np.broadcast_to(treated.mean() if propensity is None else propensity, len(treated))
        if not ((chances > 0) & (chances < 1)).all():
            raise DataError(
                "Every propensity must be above 0 and below 1. Leave out the rows that had no chance."
            )
        encoder = Encoder(level_map=self.level_map).fit(frame)
        assignment = Assignment(
            matrix=encoder.transform(frame, self.as_of),
            level_counts=encoder.level_counts_,
            customers=customers,
            treated=treated,
            propensity=chances,
        )
        require_random(assignment, encoder.names_, "The treatment")
        experiment = Experiment.of(assignment, churned, self._fit_risk(assignment, churned))
        slack = {place: DAYS_OF_AGEING for place, one in enumerate(encoder.columns_) if one.kind == "date"}
        self.model_, self.figures_ = fit_uplift(experiment, slack=slack, seed=self.random_state)
        self.encoder_ = encoder
        return self

    def predict(self, X: Any) -> Floats:
        """The fall in churn probability; NaN for a customer unlike those in the experiment."""
        matrix = self._matrix(X)
        return self.model_.predict(matrix, self._risk(matrix)).uplift

    def predict_risk(self, X: Any) -> Floats:
        """The churn probability if left alone."""
        return self._risk(self._matrix(X))

    def _matrix(self, X: Any) -> Floats:
        check_is_fitted(self, "encoder_")
        return self.encoder_.transform(_as_frame(X), self.as_of)

    def _fit_risk(self, assignment: Assignment, churned: Mask) -> Floats:
        """Out of fold. Both arms are learned from, with the arm as one more column."""
        self.terms_ = learn_terms(list(assignment.matrix.T), assignment.level_counts)
        design = self._design(assignment.matrix, assignment.treated)
        left_alone, risk = self._design(assignment.matrix), np.empty(len(churned))
        self.risk_models_ = []
        for own in (assignment.folds == fold for fold in np.unique(assignment.folds)):
            data = lgb.Dataset(design[~own], churned[~own])
            self.risk_models_.append(lgb.train(OF_CHURN | {"seed": self.random_state}, data, RISK_TREES))
            risk[own] = self.risk_models_[-1].predict(left_alone[own], num_threads=1)
        return risk

    def _risk(self, matrix: Floats) -> Floats:
        design = self._design(matrix)
        return np.asarray(
            np.mean([np.asarray(one.predict(design, num_threads=1)) for one in self.risk_models_], 0)
        )

    def _design(self, matrix: Floats, treated: Mask | bool = False) -> Floats:
        arm = np.broadcast_to(treated, len(matrix))
        return np.column_stack([design_of(self.terms_, list(matrix.T)), arm]).astype(np.float32)


def _as_frame(X: Any) -> Frame:
    return X if isinstance(X, pd.DataFrame | pa.Table) else pd.DataFrame(X)


def _flags(name: str, values: Any) -> Mask:
    series = pd.Series(np.asarray(values))
    if len(others := series[~series.isin([0, 1, False, True])]):
        raise DataError(f"{name} must be 0 or 1 in every row, but it includes {others.iloc[0]!r}.")
    return np.asarray(series, dtype=bool)
