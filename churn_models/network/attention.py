"""The three attention blocks that the CoAttention paper compares. Each maps (B, H, W, C) to itself.

They are built from stock layers, so a saved net needs no custom objects for them. A 1x1 convolution
is written as a dense layer on the channel axis, which is the same arithmetic.
"""

from collections.abc import Callable, Iterator
from typing import Any

from .backend import keras

Tensor = Any
ops = keras.ops


def dense(units: int, activation: str | None, seeds: Iterator[int], name: str) -> Any:
    initializer = keras.initializers.GlorotUniform(next(seeds))
    return keras.layers.Dense(units, activation, kernel_initializer=initializer, name=name)


def coordinate(features: Tensor, reduction: int, seeds: Iterator[int]) -> Tensor:
    """Coordinate attention: equations 12 to 17 of the paper."""
    _, height, _, channels = features.shape
    pooled = ops.concatenate([ops.mean(features, axis=2), ops.mean(features, axis=1)], axis=1)
    shared = dense(max(channels // reduction, 1), "relu", seeds, "shared")(pooled)
    by_row = dense(channels, "sigmoid", seeds, "row_gate")(shared[:, :height])
    by_column = dense(channels, "sigmoid", seeds, "column_gate")(shared[:, height:])
    return features * ops.expand_dims(by_row, 2) * ops.expand_dims(by_column, 1)


def squeeze_excitation(features: Tensor, reduction: int, seeds: Iterator[int]) -> Tensor:
    """SENet: one gate per channel, from the channel's mean."""
    channels = features.shape[-1]
    pooled = ops.mean(features, axis=(1, 2), keepdims=True)
    squeezed = dense(max(channels // reduction, 1), "relu", seeds, "squeeze")(pooled)
    return features * dense(channels, "sigmoid", seeds, "excite")(squeezed)


def cbam(features: Tensor, reduction: int, seeds: Iterator[int]) -> Tensor:
    """CBAM: a gate per channel and then a gate per position, each from mean and max pooling."""
    channels = features.shape[-1]
    squeeze = dense(max(channels // reduction, 1), "relu", seeds, "squeeze")
    excite = dense(channels, None, seeds, "excite")
    mean, peak = (excite(squeeze(pool(features, axis=(1, 2), keepdims=True))) for pool in (ops.mean, ops.max))
    features = features * ops.sigmoid(mean + peak)
    maps = ops.stack([ops.mean(features, axis=3), ops.max(features, axis=3)], axis=3)
    initializer = keras.initializers.GlorotUniform(next(seeds))
    spatial = keras.layers.Conv2D(1, 7, padding="same", activation="sigmoid", kernel_initializer=initializer)
    return features * spatial(maps)


BLOCKS: dict[str, Callable[[Tensor, int, Iterator[int]], Tensor]] = {
    "coordinate": coordinate,
    "se": squeeze_excitation,
    "cbam": cbam,
}
