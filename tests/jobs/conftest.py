import shutil
from contextlib import closing

import pytest

from churn_jobs.project import Project
from churn_jobs.warehouse.connection import Warehouse
from tests.support.projects import copy_of
from tests.support.weekly import played_weeks


@pytest.fixture
def warehouse(any_url, tmp_path):
    with closing(Warehouse(any_url, folder=tmp_path, create=True)) as empty:
        yield empty


@pytest.fixture
def project(template, spark, new_url, tmp_path):
    """A trained project on SQLite."""
    return copy_of(template, tmp_path, new_url("sqlite"))


@pytest.fixture
def core_project(template, spark, core_url, tmp_path):
    return copy_of(template, tmp_path, core_url)


@pytest.fixture(scope="session")
def played(spark, tmp_path_factory):
    return played_weeks(tmp_path_factory.mktemp("weekly"), weeks=5)


@pytest.fixture
def weekly(played, tmp_path):
    """A project on weekly snapshots, after six weekly nights, the last of them on `weekly.END`."""
    return Project.open(shutil.copytree(played.folder, tmp_path / "weekly"))
