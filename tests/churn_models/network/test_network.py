from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from churn_models.arrays import sigmoid
from churn_models.data.net_inputs import OneHotInputs
from churn_models.members import NetMember
from churn_models.network import attention, build_network
from churn_models.network.backend import keras
from churn_models.network.export import onnx_file
from churn_models.network.fitting import FittedNet, fit_net
from churn_models.settings import NetSettings

TINY = NetSettings(filters=4, units=4, grid=2, reduction=2, head_units=4, epochs=2)
FEATURES = np.random.default_rng(0).normal(size=(3, 4, 5, 8)).astype(np.float32)


def run_block(block):
    """The block's output, and a function that applies one of its dense layers in NumPy."""
    inputs = keras.Input(FEATURES.shape[1:])
    model = keras.Model(inputs, block(inputs, 4, count()))
    random = np.random.default_rng(1)
    model.set_weights([random.normal(size=weights.shape) for weights in model.get_weights()])

    def apply(name, values):
        kernel, bias = model.get_layer(name).get_weights()
        return values @ kernel + bias

    return model(FEATURES).numpy(), apply, model


def test_coordinate_attention_matches_equations_12_to_17():
    output, apply, _ = run_block(attention.coordinate)
    z_h, z_w = FEATURES.mean(axis=2), FEATURES.mean(axis=1)
    f = np.maximum(apply("shared", np.concatenate([z_h, z_w], axis=1)), 0)
    g_h, g_w = sigmoid(apply("row_gate", f[:, :4])), sigmoid(apply("column_gate", f[:, 4:]))
    assert f.shape == (3, 4 + 5, 8 // 4)
    np.testing.assert_allclose(output, np.einsum("bhwc,bhc,bwc->bhwc", FEATURES, g_h, g_w), atol=1e-5)


def test_squeeze_excitation_gates_each_channel():
    output, apply, _ = run_block(attention.squeeze_excitation)
    gates = sigmoid(apply("excite", np.maximum(apply("squeeze", FEATURES.mean(axis=(1, 2))), 0)))
    np.testing.assert_allclose(output, FEATURES * gates[:, None, None], atol=1e-5)


def test_cbam_gates_channels_and_then_positions():
    output, apply, model = run_block(attention.cbam)
    pools = FEATURES.mean(axis=(1, 2)), FEATURES.max(axis=(1, 2))
    gates = sigmoid(sum(apply("excite", np.maximum(apply("squeeze", pool), 0)) for pool in pools))
    gated = FEATURES * gates[:, None, None]
    spatial = next(layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D))
    maps = np.stack([gated.mean(axis=3), gated.max(axis=3)], axis=3)
    np.testing.assert_allclose(output, gated * spatial(maps).numpy(), atol=1e-5)


def test_the_papers_net_has_the_papers_size():
    assert build_network(NetSettings(), 26).count_params() * 4 / 2**20 == pytest.approx(6.7, abs=0.05)


@pytest.mark.parametrize(
    ("change", "channels"),
    [
        ({}, 12),
        ({"filters": 0}, 8),
        ({"units": 0}, 4),
        ({"bidirectional": False}, 8),
        ({"attention": None}, 12),
    ],
)
def test_ablations_drop_their_channels(change, channels):
    model = build_network(replace(TINY, **change), 6)
    assert model.get_layer("head").input.shape == (None, 2 * 2 * channels)
    assert any(layer.name == "row_gate" for layer in model.layers) == ("attention" not in change)


@pytest.mark.parametrize("change", [{"filters": 0, "units": 0}, {"attention": "self"}, {"epochs": 0}])
def test_impossible_nets_are_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(TINY, **change)


def test_a_fit_does_not_depend_on_the_fits_before_it():
    inputs = FEATURES.reshape(-1, 6, 1)
    labels, weights = (inputs[:, 0, 0] > 0).astype(int), np.ones(len(inputs))
    first, other, again = (fit_net(inputs, y, weights, TINY, seed=0) for y in (labels, 1 - labels, labels))
    assert not np.allclose(first.margins(inputs), other.margins(inputs))
    np.testing.assert_array_equal(first.margins(inputs), again.margins(inputs))


@pytest.mark.parametrize(
    "settings", [NetSettings(), replace(TINY, kernel_size=4)], ids=["paper", "even kernel"]
)
def test_the_export_equals_keras_and_depends_on_no_other_row_and_no_thread(settings):
    matrix = np.random.default_rng(0).normal(size=(29, 6))
    inputs = OneHotInputs.fit(matrix, [0] * 6)
    net = FittedNet(settings, 6, 0, build_network(settings, 6).get_weights())
    member = NetMember(file="", content=onnx_file(net), view=None, folds=(), inputs=inputs)
    together = member.margins(matrix, None, threads=2)
    np.testing.assert_allclose(together, net.margins(inputs.transform(matrix)), atol=1e-5)
    np.testing.assert_array_equal(together, [member.margins(row[None], None, threads=1)[0] for row in matrix])
