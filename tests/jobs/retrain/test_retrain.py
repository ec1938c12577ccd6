import datetime as dt

import fsspec
import numpy as np
import pandas as pd
import pytest

from churn_jobs.retrain import retrain
from churn_jobs.store.schema import our_names
from churn_jobs.store.views import all_views
from tests.support.commands import churn
from tests.support.projects import (
    bundle_of,
    current_scores,
    execute,
    put_table,
    read,
    reconfigure,
    subscribers,
    tonight,
    write_project,
)

DAY = dt.date(2026, 1, 1)


def put_history(project, frame):
    put_table(project.settings.warehouse.url, "history", frame)


def statuses(project):
    return read(project, "SELECT status FROM churn_models ORDER BY model_version").status.tolist()


def test_a_worse_challenger_loses_and_exits_0(project):
    history = subscribers()
    put_history(project, history.assign(churned=np.random.default_rng(0).permutation(history.churned)))
    assert "cannot be told from chance" in churn(project.folder, "retrain")
    assert "no better than chance" in churn(project.folder, "models", "promote", 2, status=2)

    put_history(project, subscribers().assign(contract=history.contract.mask(history.index % 2 == 0)))
    assert "It is worse than version 1" in churn(project.folder, "retrain")
    assert statuses(project) == ["champion", "rejected", "rejected"]


def test_promote_and_rollback_are_recorded_and_give_back_the_earlier_scores(core_project):
    project, folder = core_project, core_project.folder
    assert "no earlier champion" in churn(folder, "models", "rollback", status=2)
    churn(folder, "score", "--date", DAY)
    first = current_scores(project)
    put_history(project, subscribers(2000, seed=5).assign(id=lambda rows: "x" + rows.id))
    assert "churn models promote 2" in churn(folder, "retrain", "--as-of", DAY, "--no-promote")
    assert statuses(project) == ["champion", "challenger"]

    churn(folder, "score", "--date", DAY, "--model", 2)
    second = current_scores(project)
    churn(folder, "models", "promote", 2, "--reason", "More rows")
    churn(folder, "score", "--date", DAY)
    assert current_scores(project).equals(second) and not second.equals(first)
    churn(folder, "models", "rollback")
    churn(folder, "score", "--date", DAY)
    assert current_scores(project).equals(first) and statuses(project) == ["champion", "retired"]
    events = read(project, "SELECT * FROM churn_model_events ORDER BY event_number")
    assert events[["action", "model_version"]].to_numpy().tolist() == [
        ["promote", 1],
        ["promote", 2],
        ["rollback", 1],
    ]
    assert events.reason[1] == "More rows" and "retired" in churn(folder, "models", "list")
    assert "no model version 9" in churn(folder, "score", "--model", 9, status=2)


def test_a_first_model_at_chance_does_not_serve_and_a_wrong_id_can_still_be_put_right(any_url, tmp_path):
    history = subscribers().assign(number=range(1500), churned=np.random.default_rng(1).integers(0, 2, 1500))
    put_table(any_url, "history", history)
    write_project(tmp_path, any_url, data={"positive": "gone"})
    assert "Run `churn retrain` first" in churn(tmp_path, "score", status=2)
    churn(tmp_path, "retrain", status=3)
    project = write_project(tmp_path, any_url, data={"id": "number"})
    assert "was not promoted" in churn(tmp_path, "retrain")
    assert project.store.id_type == "integer" and "No model has been promoted" in churn(
        tmp_path, "score", status=2
    )


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["0"] * 1500, "one value only ('0': 1,500)"),
        (["0", "1", "paused"] * 500, "3 values ('0': 500, '1': 500, 'paused': 500), and needs two"),
        (["stay", "go"] * 750, "Set data.positive"),
        ([None] * 1500, "no known value"),
        ([f"PRIVATE{n}" for n in range(1500)], "more than 6 values"),
        (["1"] * 4 + ["0"] * 1496, "4 "),
    ],
)
def test_unusable_labels_get_the_counts_and_the_remedy(project, labels, message):
    put_history(project, subscribers().assign(churned=labels))
    output = churn(project.folder, "retrain", status=3)
    assert message in output and "PRIVATE" not in output


def test_leaks_are_left_out_and_named_and_the_card_tells_all(project):
    history = subscribers()
    put_history(project, history.assign(cancelled_on=np.where(history.churned, "2026-02-01", None)))
    reconfigure(project, data={"exclude": ["REGION"]})
    output = churn(project.folder, "retrain")
    assert "Left out cancelled_on: it gives the label away" in output and 'keep = ["cancelled_on"]' in output
    card = churn(project.folder, "models", "card", 2)
    for part in ("1,500 rows", "Logistic baseline", "| contract", "- cancelled_on", "- REGION", '"seed": 0'):
        assert part in card
    assert not {"id", "churned", "region"} & set(bundle_of(project, 2).encoder.names_)
    reconfigure(project, data={"exclude": ["regoin"]})
    assert "no column 'regoin'. Correct data.exclude" in churn(project.folder, "retrain", status=2)


def test_a_damaged_missing_or_swapped_model_is_refused_by_name(project):
    (folder,) = project.path("models").iterdir()
    manifest = (folder / "manifest.json").read_text()
    (folder / "manifest.json").write_text(manifest + " ")
    assert "is not the one registered as version 1" in churn(project.folder, "score", status=2)
    (folder / "trees.txt").write_text("oops")
    assert "trees.txt is damaged" in churn(project.folder, "score", status=2)
    (folder / "trees.txt").unlink()
    assert "trees.txt is missing" in churn(project.folder, "score", status=2)


def test_models_can_live_at_a_uri(project, tmp_path):
    project = reconfigure(project, model={"store": f"memory://{tmp_path.name}"})
    fsspec.filesystem("memory").put(f"{project.folder}/models/", tmp_path.name, recursive=True)
    assert retrain(project, as_of=DAY).folder.startswith("memory://")
    assert "600 of 600 rows scored by model 2" in churn(project.folder, "score", "--date", DAY)


def test_forget_leaves_no_trace_and_later_runs_do_not_bring_them_back(project):
    person = "person-4711"
    put_history(project, subscribers().replace({"00007": person}))
    execute(
        project,
        f"UPDATE tonight SET id = '{person}', contract = 'Monthly', complaints = 4 WHERE id = '900001'",
    )
    project = reconfigure(project, retention={"control_share": 0.1})
    churn(project.folder, "retrain", "--as-of", DAY)
    churn(project.folder, "score", "--date", DAY)

    def holders():
        tables = our_names() - {view.name for view in all_views()}
        return {name for name in tables if person in read(project, f"SELECT * FROM {name}").to_csv()}

    assert {
        "churn_scores",
        "churn_retention_flags",
        "churn_reasons",
        "churn_campaign",
        "churn_training_rows",
    } == holders()
    churn(project.folder, "forget", person)
    assert "forgotten on request" in churn(project.folder, "retrain", "--as-of", DAY)
    assert f"{len(tonight()) - 1} of 600" in churn(project.folder, "score", "--date", DAY)
    assert holders() == set()
    assert not [
        path for path in project.folder.rglob("*") if path.is_file() and person.encode() in path.read_bytes()
    ]


def months(count, drift_from=99):
    """A monthly snapshot table. From `drift_from` on, it is the two-year contracts that leave."""
    frames = []
    for month in range(count):
        frame = subscribers(700, seed=month).assign(day=str(dt.date(2025, 1, 1) + dt.timedelta(30 * month)))
        if month >= drift_from:
            frame["contract"] = frame.contract.replace({"Monthly": "Two year", "Two year": "Monthly"})
        frames.append(frame.drop(columns="last_login"))
    return pd.concat(frames)


@pytest.mark.slow
def test_dated_models_are_compared_after_the_champions_cutoff_and_judged_on_unseen_outcomes(
    spark, core_url, tmp_path
):
    history = months(12)
    put_table(core_url, "history", history)
    snapshot = "SELECT * FROM history WHERE day = CAST(:score_date AS TEXT)"
    dated = {"data": {"date": "day", "horizon_days": 30}, "monitoring": {"segments": ["region"]}}
    project = write_project(tmp_path, core_url, snapshot=snapshot, **dated)
    retrain(project, as_of=dt.date(2025, 7, 1))
    assert project.store.registry.champion().trained_through == dt.date(2025, 5, 31)

    output = churn(tmp_path, "score", "--from", "2025-05-01", "--to", "2025-08-29", "--every", 30)
    assert output.count("may have seen the labels") == 2
    performance = read(project, "SELECT * FROM churn_performance ORDER BY score_date").query(
        "model == 'blend'"
    )
    assert [str(day) for day in performance.score_date] == ["2025-06-30", "2025-07-30", "2025-08-29"]
    assert performance.auc.between(0.75, 0.92).all()
    assert performance.churn_rate.iloc[0] == pytest.approx(
        history.query("day == '2025-06-30'").churned.mean()
    )
    north = read(
        project, "SELECT * FROM churn_segments WHERE segment_value = 'North' AND score_date = '2025-06-30'"
    )
    assert north.churn_rate[0] == pytest.approx(
        history.query("day == '2025-06-30' and region == 'North'").churned.mean()
    )

    write_project(
        tmp_path, core_url, snapshot=snapshot, **dated | {"data": dated["data"] | {"exclude": ["contract"]}}
    )
    assert "It is worse than version 1" in churn(tmp_path, "retrain", "--as-of", "2025-12-01")
    put_table(core_url, "history", history.drop(columns="region"))
    assert "monitoring.segments names 'region'" in churn(tmp_path, "retrain", status=2)
    write_project(tmp_path, core_url, snapshot=snapshot, data=dated["data"])
    assert "not worse than version 1" in churn(tmp_path, "retrain", "--as-of", "2025-12-01", "--no-promote")

    put_table(core_url, "history", months(12, drift_from=8))
    write_project(tmp_path, core_url, snapshot=snapshot, **dated)
    churn(tmp_path, "checks", "accept", "score_level", "--reason", "Other contracts leave now")
    churn(tmp_path, "score", "--date", "2025-08-29")
    churn(tmp_path, "score", "--date", "2025-09-28")
    assert "Retraining is due. Realised AUC for 2025-08-29" in churn(tmp_path, "status", status=1)
