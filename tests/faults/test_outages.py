import errno
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.faults.site import MID_PUBLISH
from tests.support.inboxes import webhook
from tests.support.projects import execute


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_database_crash_in_mid_publish_leaves_the_night_before(site, postgresql):
    shown, job = site.reader.sees(), site.score_until(MID_PUBLISH, again=True)
    site.reader.outage_expected = True
    postgresql.stop()
    postgresql.start()
    site.reader.outage_expected = False
    site.resume()
    assert "Check that it is up" in job.finish(status=1)
    assert site.reader.sees() == shown
    site.assert_whole()
    site.assert_published(site.score())


@pytest.fixture
def small_disk():
    disk = Path(tempfile.mkdtemp(prefix="churn-test-disk-"))  # where the database server's user can reach it
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        disk.rmdir()
        pytest.skip("filling a disk needs the right to mount a small one")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
    disk.rmdir()


@pytest.fixture(params=["sqlite", "postgresql"])
def url_on_small_disk(request, small_disk):
    if request.param == "sqlite":
        yield f"sqlite:///{small_disk}/store.db"
        return
    server = request.getfixturevalue("postgresql")
    (small_disk / "space").mkdir()
    shutil.chown(small_disk / "space", small_disk.stat().st_uid if server.user is None else server.user)
    server.execute(f"CREATE TABLESPACE small LOCATION '{small_disk}/space'")
    server.execute("CREATE DATABASE on_small TABLESPACE small")
    yield server.url("on_small")
    server.execute("DROP DATABASE on_small WITH (FORCE)")
    server.execute("DROP TABLESPACE small")


def fill(ballast):
    with pytest.raises(OSError) as full, ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
    assert full.value.errno == errno.ENOSPC


@pytest.mark.exhaustive
def test_a_full_disk_leaves_the_night_before(url_on_small_disk, small_disk, new_site):
    site = new_site(url_on_small_disk, spark={"staging": str(small_disk / "staging")})
    site.assert_published(site.score())
    shown = site.reader.sees()
    for moment in ("INSERT INTO churn_runs", "Checking", "half of churn_scores"):
        # SQLite's log keeps the room that it once took, which could hold a whole night.
        site.project.warehouse.dialect.after_erasure(site.project.warehouse)
        job = site.score_until(moment)
        fill(small_disk / "ballast")
        site.resume()
        assert "space" in job.finish(status=1).splitlines()[-1]
        assert site.reader.sees() == shown
        (small_disk / "ballast").unlink()
        site.assert_whole()
    site.assert_published(site.score())


@pytest.mark.parametrize(
    "engine",
    [
        pytest.param("sqlite", marks=pytest.mark.slow),
        pytest.param("postgresql", marks=pytest.mark.exhaustive),
    ],
)
def test_an_alert_that_fails_does_not_hide_a_refusal(site):
    shown = site.reader.sees()
    execute(site.project, "ALTER TABLE tonight RENAME COLUMN tenure TO months")
    try:
        with webhook(status=500) as hook:
            output = site.score(env={"CHURN_ALERTS__URLS": hook.url}).finish(status=3)
    finally:
        execute(site.project, "ALTER TABLE tonight RENAME COLUMN months TO tenure")
    assert ["tenure" in message for message in hook.messages] == [True]
    assert "HTTP status 500" in output
    assert "[exists:tenure]" in output
    assert "tenure" in site.runs().error.iloc[-1]
    assert site.reader.sees() == shown
