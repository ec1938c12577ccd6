"""The job on a standalone Spark cluster: a master and two workers, all on loopback."""

import json
import os
import sys
from pathlib import Path

import pandas as pd
import pyspark
import pytest

from tests.faults.site import Job
from tests.support.servers import free_port

SPARK_HOME = Path(pyspark.__file__).parent
SUBMIT = Path(__file__).parents[2] / "deploy/spark/submit.sh"
SMALL_AND_LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.executor.memory": "600m",
    "spark.executor.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
}
SCORES = "SELECT * FROM churn_current ORDER BY customer_id"


class Cluster:
    def __init__(self, folder):
        self.folder, self.daemons, port = folder, [], free_port()
        self.url = f"spark://127.0.0.1:{port}"
        self.master = self._start("master.Master", "--port", port)
        self.workers = [
            self._start(
                "worker.Worker", "--cores", 1, "--memory", "1g", "--work-dir", folder / name, self.url
            )
            for name in ("first", "second")
        ]

    def _start(self, kind, *arguments):
        env = {
            "SPARK_HOME": str(SPARK_HOME),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(self.folder),
            "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1",
        }
        listening = ["--host", "127.0.0.1", "--webui-port", free_port()]
        command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{kind}", *listening, *arguments]
        self.daemons.append(Job(list(map(str, command)), env))
        return self.daemons[-1]

    def busy_executor(self):
        for worker in self.workers:
            if worker.python_workers():
                return worker.descendants("CoarseGrainedExecutorBackend")[0]
        return None


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.master.await_(lambda: cluster.master.output.count("Registering worker") >= 2)
        yield cluster
    finally:
        for daemon in cluster.daemons:
            daemon.end()


def assert_same_scores(site, job, local):
    site.assert_published(job)
    on_cluster = site.read(SCORES)
    assert on_cluster.run_id[0] != local.run_id[0]
    pd.testing.assert_frame_equal(on_cluster.drop(columns="run_id"), local.drop(columns="run_id"), rtol=1e-6)


@pytest.mark.parametrize(
    ("engine", "partitions"),
    [
        pytest.param("postgresql", 3, marks=pytest.mark.slow),
        pytest.param("sqlite", 1, marks=pytest.mark.exhaustive),
    ],
)
def test_a_cluster_that_loses_an_executor_gives_the_local_scores(site, cluster, partitions):
    local, deaths = site.read(SCORES), cluster.master.output.count("because it is EXITED")
    env = {
        "CHURN_SPARK__MASTER": cluster.url,
        "CHURN_SPARK__CONF": json.dumps(SMALL_AND_LOCAL),
        "CHURN_SPARK__EXTRACT_PARTITIONS": str(partitions),
    }
    job = site.score(again=True, env=env)
    job.await_(cluster.busy_executor).kill()
    assert_same_scores(site, job, local)
    assert cluster.master.output.count("because it is EXITED") > deaths


@pytest.mark.exhaustive
@pytest.mark.parametrize("engine", ["postgresql"])
def test_spark_submit_gives_the_local_scores(site, cluster):
    local, applications = site.read(SCORES), cluster.master.output.count("Registered app")
    options = [word for key, value in SMALL_AND_LOCAL.items() for word in ("--conf", f"{key}={value}")]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    job = site.score(
        again=True, program=(SUBMIT, "--master", cluster.url, *options, "--"), env={"PATH": path}
    )
    assert_same_scores(site, job, local)
    assert cluster.master.output.count("Registered app") == applications + 1
