"""Runs the net's ONNX export."""

import os

import numpy as np

from .arrays import Floats

# Every call has this many rows, padded if need be: the shape picks the kernels, and so the rounding.
BATCH_ROWS = 128


class OnnxNet:
    def __init__(self, model: bytes, threads: int | None = None) -> None:
        # Its wheels report usage by default, and read this switch when they are first imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.input_name = self.session.get_inputs()[0].name

    def margins(self, inputs: Floats) -> Floats:
        margins = np.empty(len(inputs))
        batch = np.zeros((BATCH_ROWS, *inputs.shape[1:]), np.float32)
        for start in range(0, len(inputs), BATCH_ROWS):
            rows = min(BATCH_ROWS, len(inputs) - start)
            batch[:rows] = inputs[start : start + rows]
            margins[start : start + rows] = self.session.run(None, {self.input_name: batch})[0][:rows, 0]
        return margins
