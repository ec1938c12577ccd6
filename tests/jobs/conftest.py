import shutil
from contextlib import closing

import pytest

from churn_jobs.project import Project
from churn_jobs.warehouse.connection import Warehouse
from tests.support.demos import played_demo
from tests.support.projects import copy_of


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
    return played_demo(tmp_path_factory.mktemp("demo"), weeks=5)


@pytest.fixture
def demo(played, tmp_path):
    """The demo's project after six weekly nights, the last of them on `demos.END`."""
    return Project.open(shutil.copytree(played.folder, tmp_path / "demo"))
