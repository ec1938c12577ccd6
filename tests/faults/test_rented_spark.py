"""The job through a Spark Connect server, with staging on S3: both on loopback."""

import json
import shutil
import socket
import sys
from contextlib import suppress

import pandas as pd
import pytest
import s3fs

from tests.faults.site import Job
from tests.faults.test_cluster import SCORES, SPARK_HOME, assert_same_scores
from tests.support.servers import free_port, unavailable

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("engine", ["postgresql"])]
KEY, SECRET = "churn-test", "s3cret-of-the-store"


def serving(port, command, env):
    def answers():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return True

    server = Job(list(map(str, command)), env)
    try:
        server.await_(answers)
    except BaseException:
        server.end()
        raise
    return server


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The environment of a host that may use the bucket `churn`."""
    port, folder = free_port(), tmp_path_factory.mktemp("s3")
    (folder / "churn").mkdir()
    command = [
        shutil.which("minio") or unavailable("MinIO"),
        "server",
        "--address",
        f"127.0.0.1:{port}",
        folder,
    ]
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
    server = serving(port, command, {f"MINIO_{name}": value for name, value in settings.items()})
    yield {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    server.end()


@pytest.fixture(scope="module")
def bucket(s3):
    return s3fs.S3FileSystem(
        key=KEY, secret=SECRET, endpoint_url=s3["AWS_ENDPOINT_URL"], use_listings_cache=False
    )


@pytest.fixture(scope="module")
def rented(s3, tmp_path_factory):
    """The environment of a client, which has no Java."""
    port, folder = free_port(), tmp_path_factory.mktemp("connect")
    conf = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
        "spark.local.dir": folder,
        "spark.sql.warehouse.dir": folder,
        "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
    }
    command = [
        SPARK_HOME / "bin/spark-submit",
        *("--master", "local[2]", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
        *(word for key, value in conf.items() for word in ("--conf", f"{key}={value}")),
    ]
    env = {"SPARK_HOME": str(SPARK_HOME), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    server = serving(port, command, s3 | env)
    yield s3 | {
        "CHURN_SPARK__MASTER": f"sc://127.0.0.1:{port}",
        "CHURN_SPARK__STAGING": "s3://churn/staging",
        "JAVA_HOME": str(folder / "no-java"),
    }
    server.end()


def test_a_night_gives_the_local_scores_and_removes_what_a_killed_one_left(site, rented, bucket):
    local = site.read(SCORES)
    killed = site.score(again=True, env=rented)
    killed.await_(lambda: [path for path in bucket.find("churn") if "/rows/" in path])
    killed.end()
    assert bucket.find("churn")

    job = site.score(again=True, env=rented | {"CHURN_SPARK__EXTRACT_PARTITIONS": "2"})
    assert_same_scores(site, job, local)
    assert bucket.find("churn") == []


def test_the_users_suite_sees_every_row(site, rented):
    suite = site.folder / "expectations/snapshot.json"
    suite.parent.mkdir(exist_ok=True)
    expectation = {
        "type": "expect_column_values_to_be_null",
        "kwargs": {"column": site.project.settings.data.id},
    }
    suite.write_text(json.dumps({"expectations": [expectation]}))
    try:
        job = site.start(
            "validate", "--date", pd.Timestamp(site.read(SCORES).score_date[0]).date(), env=rented
        )
        job.finish(3)
    finally:
        suite.unlink()
    rows = f"{len(site.read(SCORES)):,}"
    assert f"({rows} of {rows} rows)" in " ".join(job.output.split())


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"CHURN_SPARK__STAGING": "s3://mistyped/staging"}, 2, "Check that the bucket exists"),
        ({"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}, 2, "spark.staging cannot be written"),
        ({"CHURN_SPARK__MASTER": "sc://127.0.0.1:{port}/;token=a-long-token"}, 1, "Spark Connect server at"),
        pytest.param(
            {"CHURN_SPARK__CONF": '{"spark.executor.memory": "4g"}'},
            2,
            "only on the Spark Connect server",
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_a_wrong_setting_is_named_and_nothing_changes(site, rented, bucket, change, status, message):
    shown = site.reader.sees()
    change = {name: value.replace("{port}", str(free_port())) for name, value in change.items()}
    job = site.score(again=True, env=rented | change)
    job.finish(status)
    assert message in " ".join(job.output.split()) and "a-long-token" not in job.output
    assert "a-long-token" not in site.runs().to_csv()
    assert (site.reader.sees(), bucket.ls(""), bucket.find("churn")) == (shown, ["churn"], [])
