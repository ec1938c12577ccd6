import pytest

from tests.support.projects import copy_of


@pytest.fixture
def project(template, spark, new_url, tmp_path):
    """A trained project on SQLite."""
    return copy_of(template, tmp_path, new_url("sqlite"))


@pytest.fixture
def core_project(template, spark, core_url, tmp_path):
    return copy_of(template, tmp_path, core_url)
