"""What a caller can ask of training, and the settings of the net and the trees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

Progress = Callable[[str, int, int], None]  # stage, done, total
Attention = Literal["coordinate", "se", "cbam"]
Layout = Literal["one_hot", "embedded"]

FEWEST_IN_A_LEAF = 5  # a saved leaf of one row would show whether that customer churned


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """`trials=0, epochs=2` is the quickest real training.

    preset: "default" tunes itself; "paper" uses the papers' settings as they are.
    resampling: whether the net trains on SMOTE-ENN's rows. "auto" asks validation under the default
        preset, and follows the paper under the other.
    trials: how many of the portfolio's settings of the trees to try. None is all; 0 searches nothing at all.
    epochs: a cap on the net's passes over the rows.
    level_map: {column: {old level: new level}}.
    keep: columns that the leak guard must let through.
    """

    preset: Literal["default", "paper"] = "default"
    resampling: Literal["auto", "smoteenn", "none"] = "auto"
    trials: int | None = None
    epochs: int | None = None
    seed: int = 0
    level_map: Mapping[str, Mapping[str, str]] | None = None
    keep: Sequence[str] = ()

    def __post_init__(self) -> None:
        _check_choices(self, preset=("default", "paper"), resampling=("auto", "smoteenn", "none"))
        _check_least(self, trials=0, epochs=1, seed=0)
        if self.seed >= 2**31:
            raise ValueError(f"seed must be below 2**31, not {self.seed}")

    def capped(self, epochs: int) -> int:
        return min(epochs, self.epochs or epochs)


@dataclass(frozen=True, kw_only=True)
class NetSettings:
    """The defaults are the CoAttention paper's. `filters=0` or `units=0` turns that branch off."""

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
        _check_choices(self, layout=get_args(Layout), attention=(*get_args(Attention), None))
        _check_choices(self, optimizer=("rmsprop", "adamw"))
        _check_least(self, epochs=1)
        if self.filters <= 0 and self.units <= 0:
            raise ValueError("filters and units are both 0: the net needs at least one of its branches")


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """The defaults are the focal loss paper's. Most of the names are LightGBM's own."""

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
    path_smooth: float = 0.0
    extra_trees: bool = False
    feature_fraction_bynode: float = 1.0
    min_sum_hessian_in_leaf: float = 1e-3
    max_bin: int = 511
    forest: bool = False  # the learning rate must then be 1 / n_estimators


def _check_choices(settings: object, **choices: tuple[str | None, ...]) -> None:
    for name, allowed in choices.items():
        if (value := getattr(settings, name)) not in allowed:
            raise ValueError(f"{name} must be one of {allowed}, not {value!r}")


def _check_least(settings: object, **limits: int) -> None:
    for name, least in limits.items():
        if (value := getattr(settings, name)) is not None and value < least:
            raise ValueError(f"{name} must be at least {least}, not {value}")
