"""The settings of both models. The defaults of each class are its paper's."""

from dataclasses import dataclass
from typing import Literal

Attention = Literal["coordinate", "se", "cbam"]
Layout = Literal["one_hot", "embedded"]


@dataclass(frozen=True, kw_only=True)
class NetSettings:
    """CNN-BiLSTM-FC-CoAttention. `filters=0` or `units=0` turns that branch off."""

    layout: Layout = "one_hot"
    kernel_size: int = 5
    filters: int = 128
    units: int = 128
    bidirectional: bool = True
    grid: int = 8
    attention: Attention | None = "coordinate"
    reduction: int = 8
    head_units: int = 64
    dropout: tuple[float, float, float] = (0.1, 0.2, 0.5)  # after the branches, the grid and the head
    optimizer: Literal["rmsprop", "adamw"] = "rmsprop"
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    sparsity: float = 0.0  # the embedding's penalty, which is divided by the square root of the rows
    batch_size: int = 64
    epochs: int = 35

    def __post_init__(self) -> None:
        choices = {
            "layout": ("one_hot", "embedded"),
            "attention": ("coordinate", "se", "cbam", None),
            "optimizer": ("rmsprop", "adamw"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}")
        if self.filters <= 0 and self.units <= 0:
            raise ValueError("filters and units are both 0: the net needs at least one of its branches")
        if self.epochs < 1:
            raise ValueError(f"epochs must be at least 1, not {self.epochs}")


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """FocalLoss LightGBM. Apart from `alpha` and `gamma`, the names are LightGBM's own."""

    alpha: float = 0.95
    gamma: float = 0.1
    n_estimators: int = 293
    learning_rate: float = 0.1
    max_depth: int = 5
    num_leaves: int = 10
    feature_fraction: float = 0.9
    bagging_fraction: float = 0.9
    min_data_in_leaf: int = 20
    lambda_l2: float = 0.0
    extra_trees: bool = False
