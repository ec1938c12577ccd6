"""[state] url: the same results wherever the state is, and never two states for one warehouse."""

import datetime as dt
from contextlib import nullcontext

import pytest
import sqlalchemy as sa

from churn_jobs.customers import forget
from churn_jobs.errors import LockHeld, UsageError, explain
from churn_jobs.project import Project
from churn_jobs.score import score
from churn_jobs.score.publishing import unpublish
from churn_jobs.store.records import Run, TrainingRow
from churn_jobs.store.schema import create_tables
from tests.support.projects import copy_of, read, reconfigure, write_project
from tests.support.warehouses import without_transactions

FIRST, SECOND, THIRD = (dt.date(2026, 1, day) for day in (1, 2, 3))
CAMPAIGN = {"retention": {"max_contacts": 40, "control_share": 0.2}, "monitoring": {"segments": ["region"]}}


def names(place):
    inspector = sa.inspect(place.engine)
    return {*inspector.get_table_names(place.schema), *inspector.get_view_names(place.schema)}


def play(project):
    list(score(project, [FIRST, SECOND, SECOND, THIRD]))
    unpublish(project, THIRD)
    forget(project, read(project, "SELECT min(customer_id) AS id FROM churn_open_flags").id[0])
    tables = "current open_flags daily_summary model_health replaced_flags campaign segment_summary drivers"
    frames = (read(project, f"SELECT * FROM churn_{name}") for name in tables.split())
    alike = (frame.drop(columns=["run_id", "published_at"], errors="ignore").round(9) for frame in frames)
    return [frame.sort_values(list(frame.columns[:3]), ignore_index=True) for frame in alike]


def test_nights_are_the_same_wherever_the_state_is(template, spark, new_url, tmp_path):
    layouts = {
        "together": (nullcontext(), {}),
        "apart": (nullcontext(), {"state": {"url": new_url("postgresql"), "schema": "state"}}),
        "appended": (without_transactions(), {}),
    }
    results = {}
    for name, (engine, state) in layouts.items():
        with engine:
            project = copy_of(template, tmp_path / name, new_url("postgresql"), **CAMPAIGN, **state)
            results[name] = play(project)
            assert ("churn_runs" in names(project.warehouse)) == (name == "together")
            assert ("churn_scores" in names(project.warehouse.state)) == (name == "together")
            assert {run.status for run in project.store.find(Run)} == {"succeeded"}
    for expected, *others in zip(*results.values(), strict=True):
        assert len(expected)
        assert all(other.equals(expected) for other in others)


@pytest.mark.parametrize(
    ("engine", "target"), [(nullcontext, "postgresql"), (without_transactions, "mariadb")]
)
def test_a_new_state_url_takes_the_state_along(template, new_url, tmp_path, engine, target):
    with engine():
        before = copy_of(template, tmp_path, new_url("postgresql"))
        forget(before, "00007")
        rows, forgotten = len(before.store.find(TrainingRow)), before.store.customers.forgotten()
        moved = reconfigure(before, state={"url": new_url(target)})
        with before.store.runs.lock("retrain"), pytest.raises(LockHeld):
            moved.store  # noqa: B018
        assert len(moved.store.find(TrainingRow)) == rows > 0
        assert moved.store.customers.forgotten() == forgotten
        assert vars(moved.store.registry.find()) == vars(template.store.registry.find())
        assert "churn_training_rows" not in names(before.warehouse.state)
        assert Project.open(tmp_path).store.registry.find().model_version == 1
        for forgetful in ({}, {"state": {"url": "sqlite:///other.db"}}):
            with pytest.raises(UsageError, match="keep their state in another database"):
                reconfigure(before, **forgetful).store  # noqa: B018


def test_two_warehouses_cannot_share_a_state(template, new_url, tmp_path):
    state = {"url": new_url("sqlite")}
    forget(copy_of(template, tmp_path / "first", new_url("sqlite"), state=state), "00007")
    with pytest.raises(UsageError, match="already holds churn tables"):
        copy_of(template, tmp_path / "new", new_url("sqlite"), state=state)
    with pytest.raises(UsageError, match="already holds churn tables"):
        reconfigure(copy_of(template, tmp_path / "moving", new_url("sqlite")), state=state).store  # noqa: B018
    assert len(Project.open(tmp_path / "first").store.find(Run)) == 1


def test_the_warehouse_itself_may_be_named_as_the_state(new_url, tmp_path):
    url = new_url("postgresql")
    spelled_otherwise = write_project(tmp_path, url, state={"url": url, "schema": "public"})
    with pytest.raises(UsageError, match="the warehouse's own schema"):
        create_tables(spelled_otherwise.warehouse, "shop", "text")
    project = write_project(tmp_path, url, state={"url": url})
    create_tables(project.warehouse, "shop", "text")
    assert {"churn_runs", "churn_scores"} <= names(project.warehouse)


def test_a_run_that_ends_between_its_two_commits_is_found_to_have_published(
    template, spark, new_url, tmp_path
):
    project = copy_of(template, tmp_path, new_url("sqlite"), state={"url": "sqlite:///state.db"})
    list(score(project, [FIRST]))
    with project.store.runs.database.transaction() as transaction:
        transaction.update(Run, {"status": "running", "rows_scored": None})
    with project.store.runs.lock("score"):
        assert [(run.status, run.rows_scored) for run in project.store.find(Run)] == [("succeeded", 600)]


def test_errors_of_the_state_database_name_its_settings_and_hide_its_password(new_url, tmp_path):
    url = sa.make_url(new_url("postgresql")).set(password="very-secret")
    project = write_project(tmp_path, new_url("postgresql"), state={"url": url.render_as_string(False)})
    with pytest.raises(sa.exc.DBAPIError) as failure:
        project.warehouse.state.rows(sa.select(1))
    assert "State database error" in str(explain(failure.value))
    assert "password in state.url" in str(explain(failure.value))
    assert "very-secret" not in project._settings_json()
    with without_transactions(), pytest.raises(UsageError, match=r"state\.url needs transactions"):
        Project.open(tmp_path).warehouse  # noqa: B018


@pytest.mark.parametrize("engine", [nullcontext, without_transactions])
@pytest.mark.parametrize(
    "statement", ["INSERT INTO churn_models", "DELETE FROM churn_models", "SET writer=?"]
)
def test_an_interrupted_move_is_finished_by_the_next_command(template, new_url, tmp_path, engine, statement):
    def interrupt(_connection, _cursor, sql, *_):
        if statement in sql:
            raise KeyboardInterrupt

    with engine():
        before = copy_of(template, tmp_path, new_url("postgresql"))
        moving = reconfigure(before, state={"url": new_url("sqlite")})
        place = moving.warehouse.default_state if statement.startswith("DELETE") else moving.warehouse.state
        sa.event.listen(place.engine, "before_cursor_execute", interrupt)
        with pytest.raises(KeyboardInterrupt):
            moving.store  # noqa: B018
        assert vars(Project.open(tmp_path).store.registry.find()) == vars(template.store.registry.find())


def test_a_restored_state_still_scores_and_still_forgets(template, spark, new_url, tmp_path, caplog):
    project = copy_of(template, tmp_path, new_url("sqlite"), state={"url": "sqlite:///state.db"})
    project.close()
    backup = (tmp_path / "state.db").read_bytes()
    list(score(project, [FIRST]))
    forget(project, "900007")
    project.close()
    (tmp_path / "state.db").write_bytes(backup)
    (night,) = score(Project.open(tmp_path), [SECOND])
    assert night.rejected == {"forgotten on request": 1}
    assert "no record of the run" in caplog.text
