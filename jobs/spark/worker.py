"""What runs in Spark's Python workers. It imports as little as it can, and never TensorFlow."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_models.bundle import REASONS, Bundle

RESULT_SCHEMA = ", ".join(
    [
        "churn_probability double, coattention_probability double, focal_probability double, at_risk boolean",
        *(
            f"feature_{rank} int, value_{rank} string, contribution_{rank} double"
            for rank in range(1, REASONS + 1)
        ),
    ]
)


@lru_cache(maxsize=1)
def _bundle(folder: str) -> Bundle:
    return Bundle.load(folder, threads=1)


def score_batches(
    batches: Iterator[tuple[pd.Series, ...]], model_folder: str, hidden: tuple[str, ...]
) -> Iterator[pd.DataFrame]:
    """Each batch holds as_of (in days since 1970), at_risk_from, and then the model's columns."""
    bundle = _bundle(model_folder)
    for as_of, at_risk_from, *features in batches:
        arrays = [pa.array(values, from_pandas=True) for values in features]
        table = pa.Table.from_arrays(arrays, names=bundle.encoder.names_)
        matrix = bundle.encoder.encode(table, as_of.to_numpy(np.int64).astype("datetime64[D]"))
        result = bundle.predict(matrix)
        at_risk = result["churn_probability"].to_numpy() >= at_risk_from.to_numpy()
        result["at_risk"] = at_risk

        columns, amounts = np.full((len(matrix), REASONS), -1, np.int32), np.zeros((len(matrix), REASONS))
        columns[at_risk], amounts[at_risk] = bundle.top_reasons(matrix[at_risk], hidden)
        for place in range(REASONS):
            result[f"feature_{place + 1}"] = columns[:, place]
            result[f"value_{place + 1}"] = bundle.encoder.display(table, columns[:, place])
            result[f"contribution_{place + 1}"] = amounts[:, place]
        yield result
