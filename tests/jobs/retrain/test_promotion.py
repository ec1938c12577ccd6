"""A model takes over only when it is shown not to be worse."""

import json
import shutil

import pytest

from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_models import train
from tests.support.commands import churn
from tests.support.projects import execute, put_table, read, reconfigure, subscribers
from tests.support.weekly import BEHAVIOUR, END, weeks_ago

pytestmark = pytest.mark.slow

DAY = "2026-01-01"


def statuses(project):
    return read(project, "SELECT status FROM churn_models ORDER BY model_version").status.tolist()


def put_history(project, frame):
    put_table(project.settings.warehouse.url, "history", frame)


def other_customers(rows=1500):
    return subscribers(rows, seed=5).assign(id=lambda frame: "x" + frame.id)


def test_on_the_same_dates_a_worse_model_loses_and_a_better_one_wins(weekly):
    same_dates = ("retrain", "--as-of", weeks_ago(5))
    weakened = {"CHURN_DATA__EXCLUDE": json.dumps(["annual_value", "do_not_contact", *BEHAVIOUR])}
    assert "It is worse than version 1" in churn(weekly.folder, *same_dates, env=weakened)
    churn(weekly.folder, "models", "promote", 2)
    assert "It is not worse than version 2 (AUC +" in churn(weekly.folder, *same_dates)
    assert statuses(weekly) == ["retired", "retired", "champion"]

    kept = read(weekly, "SELECT DISTINCT model_version FROM churn_training_rows ORDER BY 1").model_version
    assert kept.tolist() == [2, 3]


def test_a_history_that_was_damaged_is_not_held_against_the_champion(weekly):
    execute(weekly, f"UPDATE subscribers SET {', '.join(f'{name} = rowid * 7919 % 9' for name in BEHAVIOUR)}")
    assert "It is worse than version 1" in churn(weekly.folder, "retrain", "--as-of", END)


def test_with_new_ids_the_champion_scores_the_new_customers(project):
    put_history(project, other_customers())
    reconfigure(project, data={"exclude": ["contract"]})
    assert "It is worse than version 1" in churn(project.folder, "retrain", "--as-of", DAY)


def test_with_nothing_to_compare_on_a_model_waits(project):
    put_history(project, other_customers().drop(columns="region"))
    assert "cannot be compared with version 1" in churn(project.folder, "retrain", "--as-of", DAY)
    assert statuses(project) == ["champion", "challenger"]


def test_too_few_rows_do_not_show_that_a_model_is_not_worse(project):
    put_history(project, other_customers(150))
    churn(project.folder, "retrain", "--as-of", DAY)
    assert statuses(project)[0] == "champion"


def test_a_store_that_cannot_be_reached_is_transient_and_found_before_training(project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    shutil.copytree(project.folder, elsewhere, dirs_exist_ok=True, ignore=shutil.ignore_patterns("models"))
    for command in (["retrain"], ["retrain", "--no-promote"], ["score"]):
        output = churn(elsewhere, *command, status=1)
        assert "The model store cannot be reached" in output and "Training" not in output
    assert statuses(project) == ["champion"]

    # The champion's stored predictions outlive its files.
    assert "not worse than version 1" in churn(elsewhere, "retrain", "--as-of", DAY, "--champion-lost")


def test_a_store_that_cannot_be_written_is_found_before_the_first_training(project):
    execute(project, "DELETE FROM churn_models")
    (project.folder / "file").touch()
    reconfigure(project, model={"store": "file/models"})
    output = churn(project.folder, "retrain", status=1)
    assert "The model store cannot be reached" in output and "Training" not in output


def test_a_rollback_during_a_retrain_stands(project, monkeypatch):
    churn(project.folder, "retrain", "--as-of", DAY)

    def train_while_someone_rolls_back(*arguments, **options):
        churn(project.folder, "models", "rollback")
        return train(*arguments, **options)

    monkeypatch.setattr("churn_jobs.retrain.train", train_while_someone_rolls_back)
    assert "The champion was changed while it trained" in retrain(Project.open(project.folder)).verdict
    assert statuses(project) == ["champion", "retired", "challenger"]
