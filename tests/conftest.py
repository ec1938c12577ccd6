import os
from pathlib import Path

import pytest

from tests.support import servers, stand_ins
from tests.support.bigquery import BigQuery
from tests.support.mysql import MySQL
from tests.support.trino import Trino

# This one list drives the whole warehouse matrix.
ENGINES = (
    "sqlite",
    "postgresql",
    "mariadb",
    "duckdb",
    pytest.param("mysql", marks=pytest.mark.exhaustive),
    pytest.param("trino", marks=pytest.mark.exhaustive),
    pytest.param("bigquery", marks=pytest.mark.exhaustive),
)


def pytest_configure():
    from churn_jobs.spark.session import OWN_JAVA

    if OWN_JAVA.exists():  # for the tests that start Spark's own servers
        os.environ["JAVA_HOME"] = str(OWN_JAVA)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("CHURN_TEST_DATA"):
        pytest.skip("CHURN_TEST_DATA does not name the folder of public churn files")
    return Path(os.environ["CHURN_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def postgresql():
    server = servers.PostgreSQL()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def mariadb():
    server = servers.MariaDB()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def mysql():
    server = MySQL()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def trino():
    server = Trino()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def bigquery():
    server = BigQuery()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def databricks(spark, tmp_path_factory):
    stand_in = stand_ins.Databricks(spark, tmp_path_factory.mktemp("databricks"))
    yield stand_in
    stand_in.remove()


@pytest.fixture(scope="session")
def redshift(postgresql):
    stand_in = stand_ins.Redshift(postgresql)
    yield stand_in
    stand_in.remove()


@pytest.fixture(scope="session")
def new_url(request, tmp_path_factory):
    """Gives the URL of a new, empty warehouse on the named engine."""

    def make(engine):
        if engine in ("sqlite", "duckdb"):
            return f"{engine}:///{tmp_path_factory.mktemp(engine)}/store.db"
        return request.getfixturevalue(engine).new_database()

    return make


@pytest.fixture(params=os.environ.get("CHURN_TEST_ENGINES", "").split() or ENGINES)
def any_url(request, new_url):
    for mark in request.node.iter_markers("not_on"):
        if request.param in mark.args:
            pytest.skip(mark.kwargs["reason"])
    return new_url(request.param)


@pytest.fixture(params=ENGINES[:2])
def core_url(request, new_url):
    return new_url(request.param)


@pytest.fixture(scope="session")
def template(tmp_path_factory, new_url):
    """One trained project, for `tests.support.projects.copy_of`. Leave it unchanged."""
    from tests.support.projects import trained_project

    return trained_project(tmp_path_factory.mktemp("template"), new_url("sqlite"))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Keeps one session open, which jobs that run in this process then share."""
    from churn_jobs.settings import SparkSettings
    from churn_jobs.spark.session import Spark

    with Spark(SparkSettings(), tmp_path_factory.mktemp("spark")) as running:
        yield running.session()
