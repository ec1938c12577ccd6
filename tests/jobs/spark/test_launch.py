import json
import os
import subprocess
import sys

import pytest

from churn_jobs.errors import UsageError
from churn_jobs.spark.class_archive import ClassArchive
from churn_jobs.spark.launch import with_argument_files
from churn_jobs.spark.session import local_workers, require_java
from tests.support.waiting import wait_for

SECRET = 'S3CRET é #=\\ "x"'
# In a process of its own, since a process starts only one JVM.
SESSION = """
import json, pathlib, sys
import psutil
from churn_jobs.settings import SparkSettings
from churn_jobs.spark.session import Spark

def command_of(child):
    try:
        return child.cmdline()
    except psutil.NoSuchProcess:  # a launcher that has just ended
        return []

with Spark(SparkSettings(conf=json.load(sys.stdin)), pathlib.Path(sys.argv[1])) as spark:
    context = spark.session().sparkContext
    print(json.dumps({
        "commands": [word for child in psutil.Process().children(recursive=True) for word in command_of(child)],
        "conf": dict(context.getConf().getAll()),
        "property": context._jvm.System.getProperty("store.password"),
    }))
"""


def test_settings_reach_the_jvm_but_not_its_command_line(tmp_path):
    staging = tmp_path / "a folder"
    staging.mkdir()
    (tmp_path / "spark-defaults.conf").write_text(
        "spark.from.defaults yes\nspark.driver.extraClassPath /site.jar"
    )
    conf = {
        "spark.hadoop.fs.s3a.secret.key": SECRET,
        "spark.driver.memory": "600m",
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 '-Dstore.password={SECRET}'",
    }
    printed = subprocess.check_output(
        [sys.executable, "-c", SESSION, staging],
        input=json.dumps(conf).encode(),
        env=os.environ | {"SPARK_CONF_DIR": str(tmp_path)},
    )
    seen = json.loads(printed)
    assert not [word for word in seen["commands"] if "S3CRET" in word]
    assert "-Xmx600m" in seen["commands"] and any("/site.jar" in word for word in seen["commands"])
    assert seen["conf"]["spark.hadoop.fs.s3a.secret.key"] == seen["property"] == SECRET
    assert seen["conf"]["spark.from.defaults"] == "yes"


def test_executors_options_go_in_a_private_file_but_for_sparks_placeholders(tmp_path):
    key = "spark.executor.extraJavaOptions"
    conf = with_argument_files({key: "-Dpassword=S3CRET -Xlog:gc:{{EXECUTOR_ID}}.log"}, tmp_path)
    (path,) = tmp_path.iterdir()
    assert conf == {key: f'"@{path}" "-Xlog:gc:{{{{EXECUTOR_ID}}}}.log"'}
    assert (path.read_text(), path.stat().st_mode & 0o777) == ('"-Dpassword=S3CRET"', 0o600)
    with pytest.raises(UsageError, match=r"extraJavaOptions in spark\.conf cannot be read"):
        with_argument_files({key: "-Dpassword='S3CRET"}, tmp_path)


@pytest.mark.parametrize(("cores", "gib", "workers"), [(64, 6.4, 4), (2, 19, 2), (8, 2, 1)])
def test_local_workers_fit_both_the_cores_and_the_memory(cores, gib, workers):
    assert local_workers(cores, int(gib * 2**30)) == workers


def test_a_class_archive_is_made_from_a_full_list_and_then_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "jars").mkdir()
    archive, listed = ClassArchive.find(require_java(), tmp_path), tmp_path / "listed.txt"
    subprocess.run([archive.java, archive.java_option(listed), "-version"], check=True)
    with listed.open("a") as more:
        more.write("# ArrowEvalPythonExec\n")
    archive.make_later(listed, str(tmp_path / "none.jar"))
    listed.unlink()
    wait_for(archive.path.exists, seconds=300)
    assert "SharedArchiveFile" in archive.java_option(listed)
    subprocess.run([archive.java, archive.java_option(listed), "-Xshare:on", "-version"], check=True)

    os.utime(tmp_path / "jars", (0, 0))  # another pyspark
    assert not ClassArchive.find(require_java(), tmp_path).path.exists()
    archive.path.parent.chmod(0o777)  # anyone could put code there
    assert ClassArchive.find(require_java(), tmp_path) is None
