import os
from pathlib import Path

import pytest

from tests.support import servers

# This one list drives the whole warehouse matrix.
ENGINES = ("sqlite", "postgresql", "mariadb", "duckdb")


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
def new_url(request, tmp_path_factory):
    """Gives the URL of a new, empty warehouse on the named engine."""

    def make(engine):
        if engine in ("sqlite", "duckdb"):
            return f"{engine}:///{tmp_path_factory.mktemp(engine)}/store.db"
        return request.getfixturevalue(engine).new_database()

    return make


@pytest.fixture(params=ENGINES)
def any_url(request, new_url):
    return new_url(request.param)


@pytest.fixture(params=ENGINES[:2])
def core_url(request, new_url):
    return new_url(request.param)
