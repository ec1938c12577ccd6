from contextlib import closing

import pytest

from benchmarks.events.logs import LOGS, load_log, scored_frame, start_project
from benchmarks.events.quality import mean_auc, published_risks
from churn_jobs.monitoring.status import health


@pytest.mark.slow
def test_an_events_table_alone_gives_a_model_that_beats_recency_and_has_no_drift(real_data, tmp_path):
    log = LOGS["cdnow"]
    load_log(log, real_data, tmp_path)
    with closing(start_project(log, tmp_path, trials=0, epochs=1, max_training_rows=15_000)) as project:
        scored = scored_frame(project, log.dates)
        risks = published_risks(project, log, scored)
        assert not [reason for reason in health(project).retrain_reasons if reason.startswith("Drift")]
    assert mean_auc(scored, risks) > mean_auc(scored, scored.recency_days) + 0.06
