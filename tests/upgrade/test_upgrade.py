"""What the released code stored opens whole. That code is taken from git, and really run."""

import os
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

from churn_jobs.project import Project
from tests.support.commands import churn
from tests.support.projects import read
from tests.support.servers import unavailable

pytestmark = pytest.mark.slow

RELEASED = "d93b26b"
# What a migration is meant to rewrite. That the forgotten stay forgotten has a test of its own.
REWRITTEN = {"churn_schema_version": "version_num", "churn_project": "layout", "churn_forgotten": "id_digest"}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The released source, laid out as it is installed."""
    archive = subprocess.run(["git", "archive", RELEASED], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        unavailable(f"The git history with commit {RELEASED}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    package = (folder / "jobs").rename(folder / "churn_jobs")
    for name in ("sql", "expectations"):
        (folder / name).rename(package / name)
    return folder


def contents(project):
    """Every table and view of ours, read without opening the project's tables, which would upgrade them."""
    inspector = sa.inspect(project.warehouse.engine)
    names = [
        name for name in inspector.get_table_names() + inspector.get_view_names() if name.startswith("churn_")
    ]
    return {name: read(project, f"SELECT * FROM {name}") for name in names}


def in_order(rows):
    return rows.sort_values(list(rows)).reset_index(drop=True)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def stored(request, release, new_url, tmp_path_factory):
    """By kind of project: the project, and its tables as the release left them."""
    folder, script = tmp_path_factory.mktemp("stored"), Path(__file__).with_name("use_release.py")
    used = subprocess.run(
        [sys.executable, script, folder, new_url(request.param), new_url(request.param)],
        cwd=release,
        env=os.environ | {"PYTHONPATH": str(release)},
        capture_output=True,
        text=True,
    )
    assert used.returncode == 0, used.stdout + used.stderr
    projects = {kind: Project.open(folder / kind) for kind in ("undated", "dated")}
    return {kind: (project, contents(project)) for kind, project in projects.items()}


@pytest.mark.parametrize("kind", ["undated", "dated"])
def test_a_released_project_opens_whole_and_goes_on(stored, spark, kind):
    project, before = stored[kind]
    folder, current = project.folder, before["churn_current"]
    assert before["churn_schema_version"].version_num.tolist() == ["0001"]

    assert "champion" in churn(folder, "models", "list")
    after = contents(project)
    for name, rows in before.items():
        kept = rows.drop(columns=REWRITTEN.get(name, []))
        assert len(after[name]) == len(rows), name
        pd.testing.assert_frame_equal(in_order(after[name][list(kept)]), in_order(kept), obj=name)

    flagged = current.query("status == 'flagged'").customer_id.iloc[0]
    for command in (
        ["models", "card"],
        ["explain", flagged],
        ["report"],
        ["checks", "docs"],
        ["checks", "suite"],
    ):
        churn(folder, *command)
    assert "Champion: version 1" in churn(folder, "status", status=1)

    def score_again():
        churn(folder, "score", "--date", current.score_date[0])
        return read(project, "SELECT * FROM churn_current").set_index("customer_id").loc[current.customer_id]

    again = score_again()
    assert again.churn_probability.tolist() == pytest.approx(current.churn_probability.tolist(), abs=1e-6)
    assert again.retention_flag.tolist() == current.retention_flag.tolist()
    assert len(read(project, "SELECT * FROM churn_current")) == len(current)  # the forgotten stay out

    assert "unseen rows" in churn(folder, "retrain", "--as-of", current.score_date[0], "--no-promote")
    churn(folder, "models", "promote", 2)
    assert set(score_again().model_version) == {2}
    churn(folder, "models", "rollback")
    assert score_again().churn_probability.equals(again.churn_probability)


def test_a_released_net_loads_in_keras(stored):
    import keras

    import churn_models.network  # noqa: F401 (as the manual says)

    (path,) = stored["undated"][0].folder.glob("models/v1-*/net.keras")
    assert keras.saving.load_model(path).output_shape == (None, 1)
