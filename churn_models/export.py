"""Writes a trained net as a Keras file and as ONNX, and checks that the two agree."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

from .arrays import Floats, sigmoid
from .backend import native_logs_hidden, tf
from .errors import ChurnModelError
from .net_fitting import FittedNet
from .onnx_net import OnnxNet

TOLERANCE = 1e-5  # in probability


def export_net(net: FittedNet, inputs: Floats) -> tuple[bytes, bytes]:
    """The Keras file and the ONNX file. `inputs` are the rows on which they are compared."""
    model = net.to_keras()
    with tempfile.TemporaryDirectory() as folder, native_logs_hidden(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        keras_file, onnx_file = Path(folder, "net.keras"), Path(folder, "net.onnx")
        model.save(keras_file)
        signature = [tf.TensorSpec(model.input_shape, name="inputs")]
        model.export(str(onnx_file), format="onnx", input_signature=signature, verbose=False)
        saved, exported = keras_file.read_bytes(), onnx_file.read_bytes()
    gap = np.abs(sigmoid(OnnxNet(exported, threads=1).margins(inputs)) - sigmoid(net.margins(inputs))).max()
    if not gap <= TOLERANCE:
        raise ChurnModelError(
            f"The net's ONNX export differs from Keras by {gap:.2g}, so the model was not kept. "
            "Install the locked versions of keras, tf2onnx and onnxruntime."
        )
    return saved, exported
