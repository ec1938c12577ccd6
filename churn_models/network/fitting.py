"""The net's training loop.

Tracing and compiling cost more than a small fit does, so one compiled loop per shape of net is kept
and reset for each fit, which `keras.Model.fit` cannot do.
"""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import Floats, Integers, equal_batches
from ..data.net_inputs import EmbeddedInputs, NetInputs, OneHotInputs, net_input
from ..data.numeric_view import NumericView
from ..data.rows import Rows
from ..settings import NetSettings
from . import build_network
from .backend import keras, native_logs_hidden, tf
from .resampling import smote_enn

OnEpoch = Callable[[int, int], None]  # done, total

PREDICTION_BATCH = 512
WARM_UP_SHARE = 0.05
# XLA more than doubles a small net's speed, but its large matrix products are slower than oneDNN's.
WIDEST_XLA_NET = 32
FEWEST_XLA_STEPS = 120  # with fewer, compiling takes longer than it saves


@dataclass(frozen=True)
class FittedNet:
    """A trained net: its settings and weights, free of any TensorFlow state."""

    settings: NetSettings
    positions: int
    seed: int
    weights: list[Floats]

    @property
    def trainer(self) -> "_Trainer":
        return _trainer(self.settings, self.positions, self.seed)

    def margins(self, inputs: Floats) -> Floats:
        return self.trainer.predict(self.weights, inputs)

    def weights_by_layer(self) -> dict[str, list[Floats]]:
        model = self.trainer.model
        fitted = dict(zip(map(id, model.weights), self.weights, strict=True))
        return {layer.name: [fitted[id(variable)] for variable in layer.weights] for layer in model.layers}

    def to_keras(self) -> Any:
        model = build_network(self.settings, self.positions, self.seed)
        model.set_weights(self.weights)
        return model


def fit_net(
    inputs: Floats,
    labels: Integers,
    weights: Floats,
    settings: NetSettings,
    seed: int,
    on_epoch: OnEpoch | None = None,
) -> FittedNet:
    """Minimise cross-entropy, with a learning rate that warms up and then falls along a cosine."""
    positions = inputs.shape[1]
    fitted = _trainer(settings, positions, seed).fit(inputs, labels, weights, settings, on_epoch)
    return FittedNet(settings, positions, seed, fitted)


def _trainer(settings: NetSettings, positions: int, seed: int) -> "_Trainer":
    return _cached_trainer(replace(settings, epochs=1, learning_rate=1.0, sparsity=0.0), positions, seed)


@lru_cache(maxsize=4)
def _cached_trainer(settings: NetSettings, positions: int, seed: int) -> "_Trainer":
    with native_logs_hidden():
        return _Trainer(settings, positions, seed)


class _Trainer:
    def __init__(self, settings: NetSettings, positions: int, seed: int) -> None:
        self.seed = seed
        self.lock = threading.Lock()
        self.model = build_network(settings, positions, seed)
        self.optimizer = _optimizer(settings)
        self.optimizer.build(self.model.trainable_variables)
        self.state = [*self.model.variables, *self.optimizer.variables]
        self.initial_state = [variable.numpy() for variable in self.state]
        self.penalty = tf.Variable(0.0, trainable=False)
        self.small = max(settings.filters, settings.units) <= WIDEST_XLA_NET
        self.loops = {compiled: self._loop(settings, compiled) for compiled in (False, True)}
        signature = [tf.TensorSpec(self.model.input_shape)]
        self.forward = tf.function(self.model, input_signature=signature, autograph=False)

    def _loop(self, settings: NetSettings, compiled: bool) -> Any:
        model, optimizer, embedded = self.model, self.optimizer, settings.layout == "embedded"

        def step(inputs: Any, labels: Any, weights: Any, rate: Any) -> None:
            optimizer.learning_rate.assign(rate)
            with tf.GradientTape() as tape:
                losses = tf.nn.sigmoid_cross_entropy_with_logits(labels, model(inputs, training=True)[:, 0])
                loss = tf.reduce_mean(losses * weights)
                if embedded:
                    loss += self.penalty * model.get_layer("embedding").roughness()
            optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

        traced_step = tf.function(step, jit_compile=compiled, autograph=False)

        def epoch(inputs: Any, labels: Any, weights: Any, batches: Any, rates: Any) -> None:
            def advance(index: Any) -> Any:
                traced_step(*(tf.gather(x, batches[index]) for x in (inputs, labels, weights)), rates[index])
                return (index + 1,)

            tf.while_loop(lambda index: index < tf.size(rates), advance, (0,), parallel_iterations=1)

        vector, batches = tf.TensorSpec([None]), tf.TensorSpec([None, settings.batch_size], tf.int64)
        signature = [tf.TensorSpec(model.input_shape), vector, vector, batches, vector]
        return tf.function(epoch, input_signature=signature, autograph=False)

    def fit(
        self,
        inputs: Floats,
        labels: Integers,
        weights: Floats,
        settings: NetSettings,
        on_epoch: OnEpoch | None,
    ) -> list[Floats]:
        steps = math.ceil(len(inputs) / settings.batch_size)
        rates = _schedule(settings.learning_rate, steps * settings.epochs).reshape(settings.epochs, steps)
        loop = self.loops[self.small and rates.size >= FEWEST_XLA_STEPS]
        data = [tf.constant(np.asarray(x, np.float32)) for x in (inputs, labels, weights / weights.mean())]
        random = np.random.default_rng(self.seed)
        with self.lock:
            for variable, value in zip(self.state, self.initial_state, strict=True):
                variable.assign(value)
            self.penalty.assign(settings.sparsity / math.sqrt(len(inputs)))
            for epoch in range(settings.epochs):
                # The last batch wraps around, so that every batch has the one compiled shape.
                batches = np.resize(random.permutation(len(inputs)), (steps, settings.batch_size))
                loop(*data, batches, rates[epoch])
                if on_epoch:
                    on_epoch(epoch + 1, settings.epochs)
            return list(self.model.get_weights())

    def predict(self, weights: list[Floats], inputs: Floats) -> Floats:
        with self.lock:
            self.model.set_weights(weights)
            margins = [self.forward(batch).numpy() for batch in equal_batches(inputs, PREDICTION_BATCH)]
        return np.array(margins, float).ravel()[: len(inputs)]


def _optimizer(settings: NetSettings) -> Any:
    if settings.optimizer == "rmsprop":
        return keras.optimizers.RMSprop(weight_decay=settings.weight_decay or None)
    return keras.optimizers.AdamW(weight_decay=settings.weight_decay, beta_2=0.99)


def _schedule(peak: float, steps: int) -> Floats:
    done = (np.arange(steps) + 0.5) / steps
    return np.asarray(peak * np.minimum(done / WARM_UP_SHARE, 1) * (1 + np.cos(np.pi * done)) / 2, np.float32)


@dataclass(frozen=True)
class NetModel:
    """The net and the preparation of its input, fitted on the same rows."""

    view: NumericView
    inputs: NetInputs
    net: FittedNet

    def margins(self, matrix: Floats) -> Floats:
        return self.net.margins(net_input(self.inputs, matrix, self.view.transform(matrix)))


def fit_net_model(
    rows: Rows,
    settings: NetSettings,
    seed: int,
    *,
    resample: bool,
    columns: Sequence[int] | None = None,
    first_rows: int | None = None,
    on_epoch: OnEpoch | None = None,
) -> NetModel:
    """`columns` narrows an embedded net to some of the matrix's columns, and `first_rows` to some of its rows."""
    view, numeric = NumericView.fit_transform(rows)  # of all the rows, as it is saved once for net and trees
    if first_rows and first_rows < len(rows):
        rows, numeric = rows.take(np.arange(first_rows)), numeric[:first_rows]
    inputs: NetInputs
    if settings.layout == "one_hot":
        inputs = OneHotInputs.fit(rows.matrix, rows.level_counts)
    else:
        inputs = EmbeddedInputs.fit(
            numeric, rows.level_counts, range(numeric.shape[1]) if columns is None else columns
        )
    learned = net_input(inputs, rows.matrix, numeric), rows.labels, rows.weights
    if resample:
        learned = smote_enn(*learned, seed)
    return NetModel(view, inputs, fit_net(*learned, settings, seed, on_epoch))
