"""Each paper's model as a scikit-learn classifier that takes a raw DataFrame."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from .arrays import Floats, sigmoid
from .calibration import Curve
from .data.encoder import Encoder, LevelMap
from .data.frames import Frame, column_names
from .data.rows import Rows
from .errors import DataError
from .settings import Attention, Layout, NetSettings, TreeSettings
from .training.splits import calibration_split


class _Model(Protocol):
    def margins(self, matrix: Floats) -> Floats: ...


@dataclass(kw_only=True, eq=False, repr=False)
class _ChurnClassifier(ClassifierMixin, BaseEstimator, ABC):
    calibrate: bool = True
    level_map: LevelMap | None = None
    as_of: Any = None
    random_state: int = 0

    @abstractmethod
    def _fit_model(self, rows: Rows) -> _Model: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The later of the two sorted classes is churn: 1, True or "Yes"."""
        frame, y = self._as_frame(X, fitting=True), column_or_1d(y, warn=True)
        check_consistent_length(frame, y, sample_weight)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) != 2:
            raise DataError(
                f"Only binary classification is supported. The label has {len(classes):,} "
                f"class{'es' * (len(classes) > 1)}: {classes[:5].tolist()}."
            )
        encoder = Encoder(level_map=self.level_map).fit(frame)
        matrix = encoder.transform(frame, self.as_of)
        rows = Rows.build(matrix, encoder.level_counts_, labels, weights=sample_weight)
        self.curve_ = Curve(low=1.0, high=1.0, shift=0.0)  # leaves margins as they are
        if self.calibrate:
            split = calibration_split(rows)
            self.model_, held_out = self._fit_model(rows.take(split.train)), rows.take(split.test)
            self.curve_ = Curve.fit(self.model_.margins(held_out.matrix), held_out.labels, held_out.weights)
        else:
            self.model_ = self._fit_model(rows)
        self.classes_, self.encoder_ = classes, encoder
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of churn."""
        check_is_fitted(self, "encoder_")
        matrix = self.encoder_.transform(self._as_frame(X, fitting=False), self.as_of)
        return self.curve_.logits(self.model_.margins(matrix))

    def predict_proba(self, X: Any) -> Floats:
        churn = sigmoid(self.decision_function(X))
        return np.column_stack([1 - churn, churn])

    def predict(self, X: Any) -> Any:
        churns = self.decision_function(X) > 0
        return self.classes_[churns.astype(int)]

    def _as_frame(self, X: Any, *, fitting: bool) -> Frame:
        """A frame's columns are found by name, so only an array must keep its width."""
        frame = pd.DataFrame(X) if type(X) in (list, dict) else X
        if not isinstance(frame, pd.DataFrame | pa.Table):
            return pd.DataFrame(validate_data(self, X, reset=fitting, dtype=None, ensure_all_finite=False))
        if fitting:
            self.feature_names_in_ = np.array(column_names(frame), dtype=object)
            self.n_features_in_ = frame.shape[1]
        return frame

    def _arguments_of(self, settings: Any) -> dict[str, Any]:
        names = {field.name for field in fields(settings)}
        return {name: value for name, value in self.get_params().items() if name in names}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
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

    layout: Layout = NetSettings.layout
    kernel_size: int = NetSettings.kernel_size
    filters: int = NetSettings.filters
    units: int = NetSettings.units
    bidirectional: bool = NetSettings.bidirectional
    grid: int = NetSettings.grid
    attention: Attention | None = NetSettings.attention
    reduction: int = NetSettings.reduction
    head_units: int = NetSettings.head_units
    dropout: tuple[float, float, float] = NetSettings.dropout
    optimizer: str = NetSettings.optimizer
    learning_rate: float = NetSettings.learning_rate
    weight_decay: float = NetSettings.weight_decay
    sparsity: float = NetSettings.sparsity
    batch_size: int = NetSettings.batch_size
    epochs: int = NetSettings.epochs
    resample: bool = True

    @staticmethod
    def paper_grids() -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
        """The two searches of section 4.1, for `GridSearchCV`: the branches, and then the attention."""
        sizes = [32, 64, 128]
        branches: dict[str, list[Any]] = {"kernel_size": [3, 5, 7], "filters": sizes, "units": sizes}
        return {**branches, "attention": [None]}, {"reduction": [4, 8, 16, 32], "attention": ["coordinate"]}

    def _fit_model(self, rows: Rows) -> _Model:
        from .network.fitting import fit_net_model  # here, so that the other classifier needs no TensorFlow

        settings = NetSettings(**{**self._arguments_of(NetSettings), "dropout": tuple(self.dropout)})
        return fit_net_model(rows, settings, self.random_state, resample=self.resample)


@dataclass(kw_only=True, eq=False, repr=False)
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

    alpha: float = TreeSettings.alpha
    gamma: float = TreeSettings.gamma
    n_estimators: int = TreeSettings.n_estimators
    learning_rate: float = TreeSettings.learning_rate
    max_depth: int = TreeSettings.max_depth
    num_leaves: int = TreeSettings.num_leaves
    feature_fraction: float = TreeSettings.feature_fraction
    bagging_fraction: float = TreeSettings.bagging_fraction
    min_data_in_leaf: int = TreeSettings.min_data_in_leaf
    lambda_l2: float = TreeSettings.lambda_l2
    extra_trees: bool = TreeSettings.extra_trees

    def _fit_model(self, rows: Rows) -> _Model:
        from .trees.boosting import fit_trees

        return fit_trees(rows, TreeSettings(**self._arguments_of(TreeSettings)), self.random_state)
