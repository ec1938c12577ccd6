import threading

import pyarrow as pa
import pytest

from churn_jobs.store.parallel import load_in_parallel

BATCHES = [pa.record_batch({"n": [1, None]}), pa.record_batch({"text": ["é"], "n": [3]})]


def test_tables_are_loaded_at_once_and_each_gets_its_batches():
    together, loaded = threading.Barrier(2, timeout=60), {}

    def load(table, batches):
        together.wait()
        loaded[table] = list(batches)

    load_in_parallel(load, {"a": iter(BATCHES), "b": iter([])}, threads=2)
    assert loaded == {"a": BATCHES, "b": []}


def test_a_failure_is_raised_and_stops_the_other_loads():
    taken = []

    def load(table, batches):
        if table == "broken":
            raise OSError("refused")
        for batch in batches:
            taken.append(batch)
            threading.Event().wait(0.1)

    with pytest.raises(OSError, match="refused"):
        load_in_parallel(load, {"long": BATCHES * 300, "broken": BATCHES}, threads=2)
    assert len(taken) < 600
