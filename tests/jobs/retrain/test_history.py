import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from churn_jobs.errors import DataRefused
from churn_jobs.retrain.history import NOT_MATURE, read_history
from churn_jobs.store.schema import create_tables
from tests.support.projects import put_table, table_of, write_project

DAYS = ["2026-01-01", "2026-02-01", "2026-03-01", "2026-04-01"]
DATED = {"date": "day", "horizon_days": 30}


@pytest.fixture
def history_of(new_url, tmp_path):
    url = new_url("sqlite")

    def make(frame, **sections):
        put_table(url, "history", frame)
        project = write_project(tmp_path, url, **sections)
        create_tables(project.warehouse, "shop", "integer")
        return project, lambda as_of: read_history(project, dt.date.fromisoformat(as_of), lambda *_: None)

    return make


def panel(customers):
    return pd.DataFrame(
        [{"id": n, "day": day, "x": n, "churned": n % 2} for day in DAYS for n in range(customers)]
    )


def test_only_rows_whose_window_closed_by_as_of_and_by_the_newest_data(history_of):
    project, read = history_of(panel(10), data=DATED)
    assert str(read("2026-03-02").dates.max()) == "2026-01-01"  # February's window runs to 3 March
    assert str(read("2026-03-03").dates.max()) == "2026-02-01"
    late = read("2030-01-01")  # but the source ends on 1 April
    assert str(late.dates.max()) == "2026-03-01" and late.skipped == {NOT_MATURE: 10}
    assert late.features.column_names == ["x"]

    (project.folder / "sql/freshness.sql").write_text("SELECT '2026-02-15'")
    assert str(read("2030-01-01").dates.max()) == "2026-01-01"
    (project.folder / "sql/freshness.sql").write_text("SELECT '2026-01-15'")
    with pytest.raises(DataRefused, match="the data ends on 2026-01-15"):
        read("2030-01-01")


def test_a_null_or_blank_label_is_not_a_stayer(history_of):
    _, read = history_of(pd.DataFrame({"id": range(5), "x": 1, "churned": ["yes", None, "NO", " ", "true"]}))
    history = read("2026-01-01")
    assert history.labels.tolist() == [True, False, True]
    assert history.skipped == {"their label is not known yet": 2}


def test_past_the_limit_whole_customers_are_sampled_whatever_the_order(history_of, monkeypatch):
    monkeypatch.setattr("churn_jobs.warehouse.engines.generic.BATCH_CELLS", 1)
    samples = []
    for frame in (panel(3000), panel(3000).sample(frac=1, random_state=0)):
        _, read = history_of(frame, data={"exclude": ["day"]}, model={"max_training_rows": 1002})
        history = read("2026-01-01")
        assert history.rows_read == 12_000 and len(history.ids) == 1000
        samples.append(pd.Series(history.ids).value_counts().sort_index())
    assert samples[0].equals(samples[1]) and (samples[0] == 4).all()


def test_a_wide_table_is_sampled_sooner_unless_the_limit_is_set(history_of, monkeypatch):
    monkeypatch.setattr("churn_jobs.retrain.history.USUAL_CELLS", 1000)
    frame = pd.DataFrame({"id": range(600), "churned": [0, 1] * 300, **dict.fromkeys("abcd", 1)})
    assert len(history_of(frame)[1]("2026-01-01").ids) == 250
    assert len(history_of(frame, model={"max_training_rows": 500})[1]("2026-01-01").ids) == 500


def test_treated_rows_are_dropped_and_controls_stand_for_them(history_of):
    project, read = history_of(panel(4), data=DATED)
    entered = dt.date(2026, 2, 10)
    members = {"customer_id": [0, 1], "arm": ["flagged", "control"], "entered_on": [entered] * 2}
    with project.warehouse.transaction() as connection:
        connection.execute(table_of(project, "published").insert().values(score_date=entered, campaign="c"))
        batch = pa.record_batch({"campaign": ["c"] * 2, "control_share": [0.2] * 2, **members})
        project.warehouse.write(connection, table_of(project, "campaign"), [batch])
    history = read("2026-04-01")
    weights = pd.Series(history.weights, [history.ids.to_pylist(), history.dates.astype(str)]).unstack()
    np.testing.assert_array_equal(weights, [[1, np.nan, np.nan], [1, 5, 5], [1, 1, 1], [1, 1, 1]])
