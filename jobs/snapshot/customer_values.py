"""Reads the column that retention.customer_value names."""

import pyarrow as pa

from churn_models.columns import Column, Faults
from churn_models.encoder import Encoder
from churn_models.frames import column_at, locate


def read_customer_values(
    name: str, array: pa.Array, encoder: Encoder, features: pa.Table
) -> tuple[pa.Array, Faults]:
    """The values as floats, and by cause the unreadable rows. `features` is what the encoder has read."""
    position = locate(features.column_names, [name]).get(name)
    if position is not None and encoder.columns_[position].kind == "number":
        return column_at(features, position), {}
    values, faults = Column(name, "number").read(array, {})
    return values, {f"{name}: {cause}": rows for cause, rows in faults.items()}
