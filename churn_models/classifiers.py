"""Each paper's model as a scikit-learn classifier that takes a raw DataFrame."""

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from .arrays import Floats, sigmoid
from .calibration import Curve
from .encoder import Encoder, LevelMap
from .errors import DataError
from .frames import Frame
from .hyperparameters import Attention, Layout, NetSettings, TreeSettings
from .rows import Rows
from .splits import calibration_split


class _Model(Protocol):
    def margins(self, matrix: Floats) -> Floats: ...


class _ChurnClassifier(ClassifierMixin, BaseEstimator, ABC):
    calibrate: bool
    level_map: LevelMap | None
    as_of: Any
    random_state: int

    @abstractmethod
    def _fit_model(self, rows: Rows) -> _Model: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The later of the two sorted classes is churn: 1, True or "Yes"."""
        check_consistent_length(X, y, sample_weight)
        classes, labels = np.unique(column_or_1d(y), return_inverse=True)
        if len(classes) != 2:
            raise DataError(
                f"The label must have two values, but it has {len(classes):,}: {classes[:5].tolist()}."
            )
        frame = _as_frame(X)
        encoder = Encoder(level_map=self.level_map).fit(frame)
        rows = Rows.build(
            encoder.transform(frame, self.as_of), encoder.level_counts_, labels, weights=sample_weight
        )
        self.curve_ = Curve(low=1.0, high=1.0, shift=0.0)  # leaves margins as they are
        if self.calibrate:
            split = calibration_split(rows)
            self.model_, held_out = self._fit_model(rows.take(split.train)), rows.take(split.test)
            self.curve_ = Curve.fit(self.model_.margins(held_out.matrix), held_out.labels, held_out.weights)
        else:
            self.model_ = self._fit_model(rows)
        self.classes_, self.encoder_ = classes, encoder
        self.feature_names_in_ = np.array(encoder.names_, dtype=object)
        self.n_features_in_ = len(encoder.names_)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of churn."""
        check_is_fitted(self, "encoder_")
        return self.curve_.logits(self.model_.margins(self.encoder_.transform(_as_frame(X), self.as_of)))

    def predict_proba(self, X: Any) -> Floats:
        churn = sigmoid(self.decision_function(X))
        return np.column_stack([1 - churn, churn])

    def predict(self, X: Any) -> Any:
        churns = self.decision_function(X) > 0
        return self.classes_[churns.astype(int)]

    def _arguments_of(self, settings: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(settings)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class CoAttentionClassifier(_ChurnClassifier):
    """CNN-BiLSTM-FC-CoAttention, from "Customer Churn Prediction Based on Coordinate Attention Mechanism
    with CNN-BiLSTM". The defaults are the paper's for its telecom data; a fit at that size takes minutes.

    `attention` is "coordinate", "se", "cbam" or None. `filters=0` or `units=0` turns a branch off.
    `resample` applies SMOTE-ENN to the rows trained on. `calibrate` holds out an eighth of the rows,
    never resampled, to calibrate on; the paper does not. Date columns count back from `as_of` (today).

    >>> frame = pd.DataFrame({"plan": ["monthly", "yearly"] * 200, "tenure": np.arange(400) % 37})
    >>> small = CoAttentionClassifier(filters=4, units=4, grid=2, reduction=2, epochs=10, resample=False)
    >>> small.fit(frame, frame["plan"] == "monthly").predict(frame.head(2))
    array([ True, False])
    """

    def __init__(
        self,
        *,
        layout: Layout = NetSettings.layout,
        kernel_size: int = NetSettings.kernel_size,
        filters: int = NetSettings.filters,
        units: int = NetSettings.units,
        bidirectional: bool = NetSettings.bidirectional,
        grid: int = NetSettings.grid,
        attention: Attention | None = NetSettings.attention,
        reduction: int = NetSettings.reduction,
        head_units: int = NetSettings.head_units,
        dropout: tuple[float, float, float] = NetSettings.dropout,
        optimizer: str = NetSettings.optimizer,
        learning_rate: float = NetSettings.learning_rate,
        weight_decay: float = NetSettings.weight_decay,
        sparsity: float = NetSettings.sparsity,
        batch_size: int = NetSettings.batch_size,
        epochs: int = NetSettings.epochs,
        resample: bool = True,
        calibrate: bool = True,
        level_map: LevelMap | None = None,
        as_of: Any = None,
        random_state: int = 0,
    ) -> None:
        self.layout = layout
        self.kernel_size = kernel_size
        self.filters = filters
        self.units = units
        self.bidirectional = bidirectional
        self.grid = grid
        self.attention = attention
        self.reduction = reduction
        self.head_units = head_units
        self.dropout = dropout
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.sparsity = sparsity
        self.batch_size = batch_size
        self.epochs = epochs
        self.resample = resample
        self.calibrate = calibrate
        self.level_map = level_map
        self.as_of = as_of
        self.random_state = random_state

    @staticmethod
    def paper_grids() -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
        """The two searches of section 4.1, for `GridSearchCV`: the branches, and then the attention."""
        sizes = [32, 64, 128]
        branches: dict[str, list[Any]] = {"kernel_size": [3, 5, 7], "filters": sizes, "units": sizes}
        return {**branches, "attention": [None]}, {"reduction": [4, 8, 16, 32], "attention": ["coordinate"]}

    def _fit_model(self, rows: Rows) -> _Model:
        from .net_model import fit_net_model  # here, so that the other classifier needs no TensorFlow

        settings = NetSettings(**{**self._arguments_of(NetSettings), "dropout": tuple(self.dropout)})
        return fit_net_model(rows, settings, self.random_state, resample=self.resample)


class FocalLightGBMClassifier(_ChurnClassifier):
    """LightGBM under the focal loss, from "Identification of Customer Churn Considering Difficult Case
    Mining". The defaults are the paper's table 5.

    `alpha` weighs churners against the rest, and `gamma` turns the loss toward rows that are hard to fit.
    Both distort the raw probabilities, so `calibrate` holds out an eighth of the rows to correct them;
    the paper does not. Date columns count back from `as_of` (today).

    >>> frame = pd.DataFrame({"plan": ["monthly", "yearly"] * 200, "tenure": np.arange(400) % 37})
    >>> FocalLightGBMClassifier().fit(frame, frame["plan"] == "monthly").predict(frame.head(2))
    array([ True, False])
    """

    def __init__(
        self,
        *,
        alpha: float = TreeSettings.alpha,
        gamma: float = TreeSettings.gamma,
        n_estimators: int = TreeSettings.n_estimators,
        learning_rate: float = TreeSettings.learning_rate,
        max_depth: int = TreeSettings.max_depth,
        num_leaves: int = TreeSettings.num_leaves,
        feature_fraction: float = TreeSettings.feature_fraction,
        bagging_fraction: float = TreeSettings.bagging_fraction,
        min_data_in_leaf: int = TreeSettings.min_data_in_leaf,
        lambda_l2: float = TreeSettings.lambda_l2,
        extra_trees: bool = TreeSettings.extra_trees,
        calibrate: bool = True,
        level_map: LevelMap | None = None,
        as_of: Any = None,
        random_state: int = 0,
    ) -> None:
        self.alpha = alpha
        self.gamma = gamma
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.num_leaves = num_leaves
        self.feature_fraction = feature_fraction
        self.bagging_fraction = bagging_fraction
        self.min_data_in_leaf = min_data_in_leaf
        self.lambda_l2 = lambda_l2
        self.extra_trees = extra_trees
        self.calibrate = calibrate
        self.level_map = level_map
        self.as_of = as_of
        self.random_state = random_state

    def _fit_model(self, rows: Rows) -> _Model:
        from .boosting import fit_trees

        return fit_trees(rows, TreeSettings(**self._arguments_of(TreeSettings)), self.random_state)


def _as_frame(X: Any) -> Frame:
    return X if isinstance(X, pd.DataFrame | pa.Table) else pd.DataFrame(X)
