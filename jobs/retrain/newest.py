"""The newest snapshot, which has no labels yet. What it shows is no drift, since retraining cannot change it."""

import datetime as dt
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_models.arrays import Floats
from churn_models.bundle import Bundle
from churn_models.data.frames import column_at

from ..project import Project
from ..snapshot.loaded_model import id_index
from .history import CustomerSample

MOST_ROWS = 50_000


@dataclass(frozen=True)
class Newest:
    date: dt.date
    matrix: Floats  # encoded, with the model's columns
    scores: Floats


def read_newest(project: Project, as_of: dt.date, bundle: Bundle) -> Newest | None:
    """None if the snapshot query is the user's own, which only a night may run."""
    queries = project.queries.for_model(bundle.attachments, bundle.encoder.names_)
    if not (queries["snapshot"].is_generated and (reach := queries.label_reach(as_of))):
        return None
    sample = CustomerSample(MOST_ROWS)
    with closing(queries.stream("snapshot", score_date=reach.last)) as batches:
        for batch in batches:
            hashes = pd.util.hash_array(id_index(column_at(batch, 0)).to_numpy())
            sample.add(batch.append_column("id hash", pa.array(hashes)))
    if not (rows := sample.table()).num_rows:
        return None
    days = np.full(rows.num_rows, reach.last, "datetime64[D]")
    matrix = bundle.encoder.encode(bundle.encoder.clean(rows, project.settings.data.level_map).table, days)
    return Newest(reach.last, matrix, np.asarray(bundle.predict(matrix, None, days)["churn_probability"]))
