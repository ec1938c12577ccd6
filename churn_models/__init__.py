"""Churn models: a CoAttention net and focal-loss LightGBM, calibrated and blended.

Names load on first use, so that scoring never pays for importing what only training needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bundle import Bundle
    from .classifiers import CoAttentionClassifier, FocalLightGBMClassifier
    from .encoder import Encoder
    from .errors import BundleError, ChurnModelError, DataError
    from .options import TrainingOptions
    from .training import TrainingResult, train

__all__ = [
    "Bundle",
    "BundleError",
    "ChurnModelError",
    "CoAttentionClassifier",
    "DataError",
    "Encoder",
    "FocalLightGBMClassifier",
    "TrainingOptions",
    "TrainingResult",
    "train",
]

_MODULES = {
    "bundle": ("Bundle",),
    "classifiers": ("CoAttentionClassifier", "FocalLightGBMClassifier"),
    "encoder": ("Encoder",),
    "errors": ("BundleError", "ChurnModelError", "DataError"),
    "options": ("TrainingOptions",),
    "training": ("TrainingResult", "train"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
