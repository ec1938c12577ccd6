"""What a caller can ask of training."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Progress = Callable[[str, int, int], None]  # stage, done, total


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """`trials=0, epochs=2` is the quickest real training.

    preset: "default" tunes itself; "paper" uses the papers' settings as they are.
    resampling: whether the net trains on SMOTE-ENN's rows. "auto" asks validation under the default
        preset, and follows the paper under the other.
    trials: how many settings of the trees to try. None is the usual budget; 0 searches nothing at all.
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
        for name, allowed in (("preset", ("default", "paper")), ("resampling", ("auto", "smoteenn", "none"))):
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}")
        for name, least in (("trials", 0), ("epochs", 1), ("seed", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, not {value}")
        if self.seed >= 2**31:
            raise ValueError(f"seed must be below 2**31, not {self.seed}")

    def capped(self, epochs: int) -> int:
        return min(epochs, self.epochs or epochs)
