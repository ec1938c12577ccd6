import pytest

from tests.faults.site import Site


@pytest.fixture(scope="package")
def published_sites():
    sites = {}
    yield sites
    for site in sites.values():
        site.close()


@pytest.fixture
def site(engine, published_sites, template, new_url, tmp_path_factory):
    """On the test's `engine`, with a night published. Each test inherits the last one's damage."""
    if engine not in published_sites:
        site = published_sites[engine] = Site(template, tmp_path_factory.mktemp(engine), new_url(engine))
        site.assert_published(site.score())
    yield published_sites[engine]
    published_sites[engine].end_jobs()


@pytest.fixture
def new_site(template, tmp_path):
    """Makes a site for this test alone, with nothing published."""
    sites = []

    def make(url, **sections):
        sites.append(Site(template, tmp_path, url, **sections))
        return sites[-1]

    yield make
    for site in sites:
        site.close()
