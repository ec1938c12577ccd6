from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.faults.reader", "tests.faults.site")

from tests.faults.site import Site  # noqa: E402


@pytest.fixture(scope="session")
def published_sites():
    return {}


@pytest.fixture
def site(engine, published_sites, template, new_url, tmp_path_factory):
    """On the test's `engine`, with a night published. Each test inherits the last one's damage."""
    if engine not in published_sites:
        with Site(template, tmp_path_factory.mktemp(engine), new_url(engine)).watched() as site:
            site.assert_published(site.score())
        published_sites[engine] = site
    with published_sites[engine].watched() as site:
        assert site.reader.sees()
        yield site


@pytest.fixture
def new_site(template, tmp_path):
    """Makes a site for this test alone, with nothing published."""
    with ExitStack() as sites:
        yield lambda url, **sections: sites.enter_context(Site(template, tmp_path, url, **sections).watched())
