"""getML's FastProp features. It needs older NumPy and Arrow, so this file is run by a Python of its own.

python fastprop.py FOLDER

FOLDER has events.parquet, roles.json and the rows to describe: training.parquet, and perhaps scored.parquet.
Their features are written beside them. seconds.json leaves out the engine's start, and these files.
"""

import json
import os
import sys
import time
from pathlib import Path

import getml
import numpy as np
import pandas as pd

FEATURES = 200


def rows_to_describe(rows: pd.DataFrame, name: str) -> getml.DataFrame:
    roles = {"join_key": ["customer"], "time_stamp": ["moment"], "target": ["churned"]}
    return getml.DataFrame.from_pandas(rows, name=name, roles=roles)


def write_features(folder: Path) -> None:
    roles = json.loads((folder / "roles.json").read_text())
    frames = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}

    started = time.perf_counter()
    events = getml.DataFrame.from_pandas(frames["events"], name="events", roles=roles)
    training = rows_to_describe(frames["training"], "training")
    model = getml.data.DataModel(training.to_placeholder())
    model.add(events.to_placeholder())
    model.population.join(model.events, on="customer", time_stamps="moment")
    learner = getml.feature_learning.FastProp(
        num_features=FEATURES, num_threads=len(os.sched_getaffinity(0)), loss_function="CrossEntropyLoss"
    )
    pipeline = getml.Pipeline(data_model=model, feature_learners=[learner])
    pipeline.fit(training, {"events": events}, check=False)
    features = pipeline.transform(training, {"events": events})
    (folder / "seconds.json").write_text(json.dumps(time.perf_counter() - started))

    np.save(folder / "training.npy", features)
    if "scored" in frames:
        scored = rows_to_describe(frames["scored"], "scored")
        np.save(folder / "scored.npy", pipeline.transform(scored, {"events": events}))


if __name__ == "__main__":
    work = Path(sys.argv[1]).resolve()
    getml.engine.launch(home_directory=str(work), launch_browser=False, allow_push_notifications=False)
    try:
        getml.engine.set_project("events")
        write_features(work)
    finally:
        getml.engine.shutdown()
