"""Writes a trained net as a Keras file, and as an ONNX graph.

The graph is built from the weights. A general converter takes seconds for each net, and a bundle has six.
Inside it the rows are the last axis. The net's own axes are too short for vector instructions.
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
TO_THE_END = 2**31


def keras_file(net: FittedNet) -> bytes:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder, "net.keras")
        net.to_keras().save(path)
        return path.read_bytes()


def onnx_file(net: FittedNet) -> bytes:
    """For the presets' nets: both branches, and coordinate attention."""
    graph = _Graph(net.weights_by_layer())
    sequence = graph.add("Transpose", "inputs", perm=(1, 2, 0))  # positions, channels, rows
    if net.settings.layout == "embedded":
        sequence = _embedding(graph, sequence)
    branches = graph.add("Concat", _cnn(graph, sequence), *_bilstm(graph, sequence, net.positions), axis=1)
    kernel, bias = graph.weights["to_grid"]
    cells = graph.add(
        "Relu", graph.add("Add", graph.add("MatMul", kernel.T, graph.add("Flatten", branches)), bias)
    )
    grid, channels = net.settings.grid, net.settings.filters + 2 * net.settings.units
    features = _coordinate_attention(graph, graph.add("Reshape", cells, [grid, grid, channels, -1]))
    head = graph.add("Relu", graph.dense("head", graph.add("Flatten", features, axis=3)))
    return graph.serialise(
        net.trainer.model.input_shape[1:], graph.add("Transpose", graph.dense("margin", head))
    )


class _Graph:
    def __init__(self, weights: dict[str, list[Floats]]) -> None:
        self.weights = weights
        self.nodes: list[Any] = []
        self.constants: dict[object, Any] = {}

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. An input is such a name, or a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def split(self, values: str, parts: int, axis: int) -> list[str]:
        outputs = [f"Split_{len(self.nodes)}_{part}" for part in range(parts)]
        self.nodes.append(helper.make_node("Split", [values], outputs, axis=axis))
        return outputs

    def dense(self, layer: str, values: str) -> str:
        kernel, bias = self.weights[layer]
        return self.add("Add", self.add("MatMul", kernel.T, values), bias[:, None])

    def serialise(self, row_shape: tuple[int, ...], output: str) -> bytes:
        inputs = [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, ["rows", *row_shape])]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["rows", 1])]
        graph = helper.make_graph(self.nodes, "net", inputs, outputs, list(self.constants.values()))
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        """Equal constants are saved once."""
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"constant_{len(self.constants)}")
        return str(self.constants[key].name)


def _embedding(graph: _Graph, inputs: str) -> str:
    slopes, bends, if_missing, bias = graph.weights["embedding"]
    position, missing = graph.split(inputs, 2, axis=1)
    passed = graph.add("Clip", graph.add("Sub", position, np.arange(SEGMENTS)[:, None] + 0.5), -0.5, 0.5)
    rises = np.concatenate([slopes * (2 / SEGMENTS) + bends / 2, if_missing[:, None]], axis=1)
    curves = graph.add("MatMul", rises.transpose(0, 2, 1), graph.add("Concat", passed, missing, axis=1))
    return graph.add("Add", curves, bias[:, :, None])


def _cnn(graph: _Graph, sequence: str) -> str:
    kernel, bias = graph.weights["cnn"]
    size, _, filters = kernel.shape
    padded = graph.add("Pad", sequence, [(size - 1) // 2, 0, 0, size // 2, 0, 0])
    shifted = (graph.add("Slice", padded, [start], [start + 1 - size or TO_THE_END]) for start in range(size))
    filtered = graph.add("MatMul", kernel.reshape(-1, filters).T, graph.add("Concat", *shifted, axis=1))
    return graph.add("Relu", graph.add("Add", filtered, bias[:, None]))


def _bilstm(graph: _Graph, sequence: str, positions: int) -> list[str]:
    """Each direction's states. Both take their steps together, along a new second axis."""

    def backwards(values: str) -> str:
        return graph.add("Gather", values, np.arange(positions)[::-1])

    weights = graph.weights["bilstm"]
    kernel, recurrent, bias = (np.stack([weights[part].T, weights[part + 3].T]) for part in range(3))
    both = (graph.add("Unsqueeze", values, [1]) for values in (sequence, backwards(sequence)))
    states: list[str] = []
    memory = None
    for step in graph.split(graph.add("Concat", *both, axis=1), positions, axis=0):
        known = graph.add("Concat", step, *states[-1:], axis=2)
        gates = graph.add("MatMul", np.dstack([kernel, recurrent]) if states else kernel, known)
        entry, forget, cell, output = graph.split(graph.add("Add", gates, bias[:, :, None]), 4, axis=2)
        new = graph.add("Mul", graph.add("Sigmoid", entry), graph.add("Tanh", cell))
        memory = (
            graph.add("Add", new, graph.add("Mul", graph.add("Sigmoid", forget), memory)) if memory else new
        )
        states.append(graph.add("Mul", graph.add("Sigmoid", output), graph.add("Tanh", memory)))
    joined = graph.add("Concat", *states, axis=0)
    forward, backward = (graph.add("Gather", joined, direction, axis=1) for direction in (0, 1))
    return [forward, backwards(backward)]


def _coordinate_attention(graph: _Graph, features: str) -> str:
    gated = features
    for layer, axis in (("row_gate", 1), ("column_gate", 0)):
        shared = graph.add("Relu", graph.dense("shared", graph.add("ReduceMean", features, axes=[axis])))
        gated = graph.add("Mul", gated, graph.add("Sigmoid", graph.dense(layer, shared)))
    return gated
