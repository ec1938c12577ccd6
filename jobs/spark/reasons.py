"""The reasons of one block of customers, as the columns that a worker gives back."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from churn_models.arrays import Floats, Integers, Mask
from churn_models.bundle import Bundle
from churn_models.reasons.ranking import REASONS, largest, not_hidden


@dataclass(frozen=True)
class ReasonOptions:
    hidden: tuple[str, ...]
    wording: Mapping[str, Mapping[str, str]]  # the user's, by column
    currency: str = ""


def reason_columns(
    bundle: Bundle, features: pa.Table, matrix: Floats, folds: Integers, chosen: Mask, options: ReasonOptions
) -> dict[str, pa.Array]:
    """Only the `chosen` rows get any."""
    candidates = matrix[chosen]
    contributions = bundle.contributions(candidates, folds[chosen])
    columns, amounts = np.full((len(matrix), REASONS), -1, np.int32), np.zeros((len(matrix), REASONS))
    columns[chosen], amounts[chosen] = largest(
        contributions, not_hidden(bundle.encoder.names_, options.hidden)
    )
    explainer = bundle.explainer(options.hidden, options.wording, options.currency)
    places = pa.array(np.cumsum(chosen) - 1, mask=~chosen)
    reasons = {
        name: texts.take(places) for name, texts in explainer.sentences(candidates, contributions).items()
    }
    for place, chosen_columns in enumerate(columns.T, start=1):
        reasons[f"feature_{place}"] = chosen_columns
        reasons[f"value_{place}"] = pa.array(bundle.encoder.display(features, chosen_columns), pa.string())
        reasons[f"contribution_{place}"] = amounts[:, place - 1]
    return reasons
