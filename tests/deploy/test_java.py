"""deploy/get-java.sh. Scripts stand in for Java and for the installer, so nothing is downloaded."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from churn_jobs.spark import session

SCRIPT = Path(__file__).parents[2] / "deploy/get-java.sh"


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def java(path, version):
    program(path, f"echo 'openjdk version \"{version}\" 2025-04-15' >&2")


@pytest.fixture
def get_java(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "an environment").mkdir()
    for name in ("sed", "rm", "ln", "cp"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    java(tmp_path / "download/lib/jvm/bin/java", "21.0.7")
    program(tmp_path / "bin/micromamba", 'cp -r download "$5"')

    def run(**variables):
        env = {"PATH": str(tmp_path / "bin"), **variables}
        return subprocess.run(
            [SCRIPT, "an environment"], cwd=tmp_path, env=env, capture_output=True, text=True
        )

    return run


def test_a_java_that_will_do_is_left_to_the_job(get_java, tmp_path):
    java(tmp_path / "bin/java", "17.0.15")
    assert get_java().returncode == 0 and not list((tmp_path / "an environment").iterdir())


@pytest.mark.parametrize("version", [None, "1.8.0_452", "11.0.27"])
def test_the_job_finds_the_java_that_is_installed_for_it(get_java, tmp_path, monkeypatch, version):
    if version:
        java(tmp_path / "old/bin/java", version)
    old = str(tmp_path / "old")
    assert ["Installing" in get_java(JAVA_HOME=old).stderr for _ in range(2)] == [True, False]
    monkeypatch.setenv("JAVA_HOME", old)
    monkeypatch.setattr(session, "OWN_JAVA", tmp_path / "an environment" / session.OWN_JAVA.name)
    session.require_java()
    assert "21.0.7" in Path(os.environ["JAVA_HOME"], "bin/java").read_text()


def test_with_no_way_to_install_it_the_user_is_told(get_java, tmp_path):
    (tmp_path / "bin/micromamba").unlink()
    result = get_java()
    assert result.returncode == 2 and "set JAVA_HOME" in result.stderr
