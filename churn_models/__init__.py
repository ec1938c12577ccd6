"""Churn models: a CoAttention net and focal-loss LightGBM, calibrated and blended.

Names load on first use, so that scoring does not import what only training needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bundle import Bundle as Bundle
    from .classifiers import CoAttentionClassifier as CoAttentionClassifier
    from .classifiers import FocalLightGBMClassifier as FocalLightGBMClassifier
    from .data.encoder import Encoder as Encoder
    from .errors import BundleError as BundleError
    from .errors import ChurnModelError as ChurnModelError
    from .errors import DataError as DataError
    from .settings import TrainingOptions as TrainingOptions
    from .training.pipeline import TrainingResult as TrainingResult
    from .training.pipeline import train as train
    from .uplift.estimator import UpliftEstimator as UpliftEstimator

_NAMES = {
    "bundle": ("Bundle",),
    "classifiers": ("CoAttentionClassifier", "FocalLightGBMClassifier"),
    "data.encoder": ("Encoder",),
    "errors": ("BundleError", "ChurnModelError", "DataError"),
    "settings": ("TrainingOptions",),
    "training.pipeline": ("TrainingResult", "train"),
    "uplift.estimator": ("UpliftEstimator",),
}
__all__ = sorted(name for names in _NAMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
