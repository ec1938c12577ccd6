"""CNN-BiLSTM-FC-CoAttention in Keras (section 3.3 of its paper). The output is a logit.

Importing this package loads TensorFlow, and registers the layers that a saved `net.keras` needs.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from ..data.net_inputs import SEGMENTS
from ..settings import NetSettings
from .attention import BLOCKS, Tensor, dense
from .backend import keras

EMBEDDING_CHANNELS = 8
layers, ops = keras.layers, keras.ops


class ColumnEmbedding(keras.layers.Layer):
    """Maps each column's (position, is missing) pair to a learned, piecewise-linear curve's value."""

    def __init__(self, *, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = seed

    def build(self, shape: tuple[int, ...]) -> None:
        columns, initializer = shape[1], keras.initializers.RandomNormal(stddev=0.3, seed=self.seed)
        self.slopes = self.add_weight((columns, 1, EMBEDDING_CHANNELS), initializer, name="slopes")
        self.bends = self.add_weight((columns, SEGMENTS, EMBEDDING_CHANNELS), "zeros", name="bends")
        self.missing = self.add_weight((columns, EMBEDDING_CHANNELS), "zeros", name="missing")
        self.bias = self.add_weight((columns, EMBEDDING_CHANNELS), "zeros", name="bias")

    def call(self, inputs: Tensor) -> Tensor:
        by_column = ops.transpose(inputs, (1, 0, 2))
        middles = np.arange(SEGMENTS, dtype=np.float32) + 0.5
        passed = ops.clip(by_column[:, :, :1] - middles, -0.5, 0.5)
        rises = self.slopes * (2 / SEGMENTS) + self.bends / 2
        curves = ops.transpose(ops.matmul(passed, rises), (1, 0, 2))
        return curves + inputs[:, :, 1:] * self.missing + self.bias

    def roughness(self) -> Tensor:
        """A group lasso: it pulls each curve toward a straight line, and a useless column toward zero."""

        def lengths(vectors: Tensor) -> Tensor:
            return ops.sum(ops.sqrt(ops.sum(vectors**2, axis=-1) + 1e-6))

        return 3 * lengths(self.slopes) + lengths(self.bends) + lengths(self.missing)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "seed": self.seed}


class ToGrid(keras.layers.Layer):
    """A dense layer along the positions of each channel. `Dense` would need two costly transposes."""

    def __init__(self, *, cells: int, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cells, self.seed = cells, seed

    def build(self, shape: tuple[int, ...]) -> None:
        initializer = keras.initializers.GlorotUniform(self.seed)
        self.kernel = self.add_weight((shape[1], self.cells), initializer, name="kernel")
        self.bias = self.add_weight((self.cells, 1), "zeros", name="bias")

    def call(self, inputs: Tensor) -> Tensor:
        return ops.relu(ops.matmul(ops.transpose(self.kernel), inputs) + self.bias)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "cells": self.cells, "seed": self.seed}


for layer in (ColumnEmbedding, ToGrid):
    keras.saving.register_keras_serializable("churn_models")(layer)


def build_network(settings: NetSettings, positions: int, seed: int = 0) -> Any:
    """Every random layer gets its own seed, so the caller's global random state is left alone."""
    seeds = count(1000 * seed % 2**30 + 1)
    branch_dropout, grid_dropout, head_dropout = settings.dropout
    embedded = settings.layout == "embedded"
    inputs = keras.Input((positions, 2 if embedded else 1), name="inputs")
    sequence = ColumnEmbedding(seed=next(seeds), name="embedding")(inputs) if embedded else inputs

    branches = [_dropout(branch(sequence), branch_dropout, seeds) for branch in _branches(settings, seeds)]
    cells = ToGrid(cells=settings.grid**2, seed=next(seeds), name="to_grid")(
        ops.concatenate(branches, axis=2)
    )
    cells = _dropout(cells, grid_dropout, seeds)
    features = layers.Reshape((settings.grid, settings.grid, cells.shape[-1]))(cells)
    if settings.attention:
        features = BLOCKS[settings.attention](features, settings.reduction, seeds)

    head = dense(settings.head_units, "relu", seeds, "head")(layers.Flatten()(features))
    return keras.Model(inputs, dense(1, None, seeds, "margin")(_dropout(head, head_dropout, seeds)))


def _branches(settings: NetSettings, seeds: Iterator[int]) -> Iterator[Any]:
    def lstm(*, backwards: bool) -> Any:
        return layers.LSTM(
            settings.units,
            return_sequences=True,
            go_backwards=backwards,
            kernel_initializer=keras.initializers.GlorotUniform(next(seeds)),
            recurrent_initializer=keras.initializers.Orthogonal(seed=next(seeds)),
        )

    if settings.filters:
        initializer = keras.initializers.GlorotUniform(next(seeds))
        yield layers.Conv1D(
            settings.filters,
            settings.kernel_size,
            padding="same",
            activation="relu",
            kernel_initializer=initializer,
            name="cnn",
        )
    if settings.units and settings.bidirectional:
        yield layers.Bidirectional(lstm(backwards=False), backward_layer=lstm(backwards=True), name="bilstm")
    elif settings.units:
        yield lstm(backwards=False)


def _dropout(tensor: Tensor, rate: float, seeds: Iterator[int]) -> Tensor:
    return layers.Dropout(rate, seed=next(seeds))(tensor) if rate else tensor
