"""Writes a trained net as a Keras file, and as an ONNX graph.

The graph is built from the weights. A general converter takes seconds for each net, and a bundle has six.
"""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ..arrays import Floats
from ..data.net_inputs import SEGMENTS
from .fitting import FittedNet

OPSET, IR_VERSION = 15, 8


def keras_file(net: FittedNet) -> bytes:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder, "net.keras")
        net.to_keras().save(path)
        return path.read_bytes()


def onnx_file(net: FittedNet) -> bytes:
    """For the presets' nets: both branches, and coordinate attention."""
    graph = _Graph(net.weights_by_layer())
    sequence = _embedding(graph, "inputs") if net.settings.layout == "embedded" else "inputs"
    branches = graph.add("Concat", _cnn(graph, sequence), _bilstm(graph, sequence), axis=2)
    kernel, bias = graph.weights["to_grid"]
    cells = graph.add("Relu", graph.add("Add", graph.add("MatMul", kernel.T, branches), bias))
    features = graph.add("Flatten", _coordinate_attention(graph, cells, net.settings.grid))
    margin = graph.dense("margin", graph.add("Relu", graph.dense("head", features)))
    return graph.serialise(net.trainer.model.input_shape[1:], margin)


class _Graph:
    def __init__(self, weights: dict[str, list[Floats]]) -> None:
        self.weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. An input is such a name, or a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def dense(self, layer: str, values: str) -> str:
        kernel, bias = self.weights[layer]
        return self.add("Add", self.add("MatMul", values, kernel), bias)

    def serialise(self, row_shape: tuple[int, ...], output: str) -> bytes:
        inputs = [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, ["rows", *row_shape])]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["rows", 1])]
        graph = helper.make_graph(self.nodes, "net", inputs, outputs, self.constants)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant_{len(self.constants)}"
        kind = np.float32 if array.dtype.kind == "f" else np.int64
        self.constants.append(numpy_helper.from_array(array.astype(kind), name))
        return name


def _embedding(graph: _Graph, inputs: str) -> str:
    slopes, bends, if_missing, bias = graph.weights["embedding"]
    by_column = graph.add("Transpose", inputs, perm=(1, 0, 2))
    position, missing = (graph.add("Slice", by_column, [start], [start + 1], [2]) for start in (0, 1))
    passed = graph.add("Clip", graph.add("Sub", position, np.arange(SEGMENTS) + 0.5), -0.5, 0.5)
    curves = graph.add("MatMul", passed, slopes * (2 / SEGMENTS) + bends / 2)
    curves = graph.add("Add", curves, graph.add("MatMul", missing, if_missing[:, None]))
    return graph.add("Add", graph.add("Transpose", curves, perm=(1, 0, 2)), bias)


def _cnn(graph: _Graph, sequence: str) -> str:
    kernel, bias = graph.weights["cnn"]
    by_channel = graph.add("Transpose", sequence, perm=(0, 2, 1))
    filtered = graph.add("Conv", by_channel, kernel.T, bias, pads=((len(kernel) - 1) // 2, len(kernel) // 2))
    return graph.add("Transpose", graph.add("Relu", filtered), perm=(0, 2, 1))


def _bilstm(graph: _Graph, sequence: str) -> str:
    def in_onnx_order(weights: Floats) -> Floats:
        entry, forget, cell, output = np.split(weights.T, 4)
        return np.concatenate([entry, output, forget, cell])

    weights = [in_onnx_order(array) for array in graph.weights["bilstm"]]
    kernel, recurrent, bias = (
        np.stack(directions) for directions in zip(weights[:3], weights[3:], strict=True)
    )
    by_step, biases = graph.add("Transpose", sequence, perm=(1, 0, 2)), np.hstack([bias, np.zeros_like(bias)])
    units = recurrent.shape[2]
    states = graph.add(
        "LSTM", by_step, kernel, recurrent, biases, direction="bidirectional", hidden_size=units
    )
    return graph.add("Reshape", graph.add("Transpose", states, perm=(2, 0, 1, 3)), [0, 0, 2 * units])


def _coordinate_attention(graph: _Graph, cells: str, grid: int) -> str:
    features = gated = graph.add("Reshape", cells, [0, grid, grid, -1])
    for layer, axis in (("row_gate", 2), ("column_gate", 1)):
        shared = graph.add("Relu", graph.dense("shared", graph.add("ReduceMean", features, axes=[axis])))
        gated = graph.add("Mul", gated, graph.add("Sigmoid", graph.dense(layer, shared)))
    return gated
