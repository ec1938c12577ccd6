import pytest

from benchmarks.events import DATES, compare, scores_and_outcomes


@pytest.mark.slow
def test_an_events_table_alone_gives_a_model_that_beats_recency(real_data, tmp_path):
    rows = scores_and_outcomes(real_data, tmp_path, trials=0, epochs=1, max_training_rows=15_000)
    assert rows.score_date.nunique() == len(DATES)
    assert compare(rows)["low"] > 0.05
