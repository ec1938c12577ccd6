"""Each customer's cross-validation fold, from a hash of the id. Training and scoring share it."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .arrays import Integers
from .frames import as_array, as_text

FOLDS = 5
NO_FOLD = -1  # a customer who was not trained on, so no model has to leave them out
# Changing this key moves customers between folds, so saved models would score customers they trained on.
FOLD_KEY = "churn-model-fold"


def hash_ids(ids: Any) -> NDArray[np.uint64]:
    text = as_text(as_array(ids)).fill_null("").to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(text, hash_key=FOLD_KEY, categorize=False))


def folds_of_hashes(hashes: NDArray[np.uint64]) -> Integers:
    return (hashes % FOLDS).astype(np.int64)


def folds_of(ids: Any) -> Integers:
    """Each id's fold, from 0 to 4. The ids 7, 7.0 and "7" are the same customer."""
    return folds_of_hashes(hash_ids(ids))
