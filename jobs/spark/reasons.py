"""The reasons of one block of customers, as the columns that a worker gives back."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from churn_models.arrays import Floats, Integers, Mask
from churn_models.bundle import REASONS, Bundle


@dataclass(frozen=True)
class ReasonOptions:
    hidden: tuple[str, ...]
    wording: Mapping[str, Mapping[str, str]]  # the user's, by column
    currency: str = ""


def reason_columns(
    bundle: Bundle, features: pa.Table, matrix: Floats, folds: Integers, chosen: Mask, options: ReasonOptions
) -> dict[str, pa.Array]:
    """Only the `chosen` rows get any."""
    columns, amounts = np.full((len(matrix), REASONS), -1, np.int32), np.zeros((len(matrix), REASONS))
    columns[chosen], amounts[chosen] = bundle.top_reasons(matrix[chosen], options.hidden, folds[chosen])
    reasons: dict[str, pa.Array] = {}
    for place, chosen_columns in enumerate(columns.T):
        reasons[f"feature_{place + 1}"] = chosen_columns
        reasons[f"value_{place + 1}"] = pa.array(
            bundle.encoder.display(features, chosen_columns), pa.string()
        )
        reasons[f"contribution_{place + 1}"] = amounts[:, place]
        reasons[f"why_{place + 1}"] = pa.nulls(len(matrix), pa.string())
    return reasons
