"""The public churn files, read from a folder that the caller names. None of them is in the project."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Source:
    label: str
    positive: str | int
    id: str | None
    not_features: tuple[str, ...] = ()
    sheet: str | None = None  # of an Excel file


SOURCES = {
    "telecom": Source("Churn", "Yes", "customerID"),
    "bank": Source("Exited", 1, "CustomerId", ("RowNumber", "Surname")),
    "credit_card": Source("Attrition_Flag", "Attrited Customer", "CLIENTNUM", ("Naive_Bayes_",)),
    "insurance": Source("labels", 1, None),
    "iranian": Source("Churn", 1, None),
    "ecommerce": Source("Churn", 1, "CustomerID", sheet="E Comm"),
    "orange_telecom": Source("Churn?", "True.", "Phone"),
}


def load(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Features, 0/1 labels and ids. Peers have no leak guard, so the known non-features go here."""
    source = SOURCES[name]
    if source.sheet:
        frame = pd.read_excel(folder / f"{name}.xlsx", source.sheet, engine="calamine")
    else:
        frame = pd.read_csv(folder / f"{name}.csv", na_values=[" "])
    labels = (frame.pop(source.label) == source.positive).to_numpy(dtype=int)
    ids = frame.pop(source.id).to_numpy() if source.id else np.arange(len(frame))
    return frame[[column for column in frame if not column.startswith(source.not_features)]], labels, ids
