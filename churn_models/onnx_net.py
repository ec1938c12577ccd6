"""Runs the net's ONNX export."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .arrays import Floats

# A large net is quickest on so few rows that its activations stay in the processor's cache.
LARGE_NET_BYTES, LARGE_NET_ROWS, SMALL_NET_ROWS = 1 << 20, 12, 128


class OnnxNet:
    def __init__(self, model: bytes) -> None:
        # Its wheels report usage by default, and read this switch when they are first imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a batch is too small to share, so threads take one each
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.input_name = self.session.get_inputs()[0].name
        self.batch_rows = LARGE_NET_ROWS if len(model) > LARGE_NET_BYTES else SMALL_NET_ROWS

    def margins(self, inputs: Floats, threads: int | None = None) -> Floats:
        workers = threads or os.cpu_count() or 1
        # Every call has the same number of rows: the shape picks the kernels, and so the rounding.
        batches = np.zeros(
            (-(-len(inputs) // self.batch_rows), self.batch_rows, *inputs.shape[1:]), np.float32
        )
        batches.reshape(-1, *inputs.shape[1:])[: len(inputs)] = inputs
        margins = np.empty(batches.shape[:2])

        def run_share(first: int) -> None:
            for number in range(first, len(batches), workers):
                margins[number] = self.session.run(None, {self.input_name: batches[number]})[0][:, 0]

        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(run_share, range(min(workers, len(batches)))))
        return margins.ravel()[: len(inputs)]
