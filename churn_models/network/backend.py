"""TensorFlow and Keras, imported without their start-up noise. Only training imports this module."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Hide what C++ writes straight to the standard error descriptor, ignoring every log setting."""
    sys.stderr.flush()
    terminal, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(sink, 2)
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
        os.close(sink)


with native_logs_hidden():
    import keras
    import tensorflow as tf

tf.get_logger().setLevel("ERROR")

__all__ = ["keras", "native_logs_hidden", "tf"]
