"""What can be checked of deploy/ without a container engine or a cluster."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from churn_jobs.settings import read_settings
from tests.support.servers import unavailable

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def run(program, *arguments, **options):
    found = shutil.which(program) or unavailable(program)
    result = subprocess.run(
        [found, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stderr
    return result


def settings_with(environment, folder):
    (folder / "churn.toml").write_text('name = "shop"\ndata = {id = "id", label = "churned"}')
    return read_settings(folder / "churn.toml", environment)


def test_compose_accepts_its_file(tmp_path):
    env = {"PATH": os.environ["PATH"]} | dict.fromkeys(("ADMIN_PASSWORD", "JOB_PASSWORD", "BI_PASSWORD"), "x")
    options = ("-f", DEPLOY / "compose/compose.yaml", "--profile", "setup", "config", "--format", "json")
    services = json.loads(run("docker-compose", *options, env=env).stdout)["services"]
    build, warehouse = services["scheduler"]["build"], services["warehouse"]
    assert Path(build["context"], build["dockerfile"]).is_file()
    assert all(
        Path(volume["source"]).is_file() for volume in warehouse["volumes"] if volume["type"] == "bind"
    )
    assert [port["host_ip"] for port in warehouse["ports"]] == ["127.0.0.1"]
    environment = {name: value for name, value in services["scheduler"]["environment"].items() if value}
    assert settings_with(environment, tmp_path).warehouse.schema_name == "churn"


def test_systemd_accepts_the_unit(tmp_path):
    unit = (
        (DEPLOY / "systemd/churn.service")
        .read_text()
        .replace("/opt/churn/bin", str(Path(sys.executable).parent))
    )
    (tmp_path / "churn.service").write_text(unit)
    assert "churn.service" not in run("systemd-analyze", "verify", tmp_path / "churn.service").stderr


@pytest.mark.slow
def test_the_kubernetes_manifests_build_and_fit_the_schemas(tmp_path):
    import kubernetes_validate

    folder = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "site")
    (folder / "sql").mkdir()
    for name in ("churn.toml", "sql/snapshot.sql", "sql/training.sql"):
        (folder / name).write_text("text")
    # It only renders files, and so is given no cluster to talk to.
    rendered = run("kubectl", "kustomize", folder, env={"HOME": str(tmp_path)}).stdout
    resources = list(yaml.safe_load_all(rendered))
    for resource in resources:
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)

    (pod,) = (
        resource["spec"]["template"]["spec"] for resource in resources if resource["kind"] == "Deployment"
    )
    maps = {volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume}
    assert maps == {resource["metadata"]["name"] for resource in resources if resource["kind"] == "ConfigMap"}
    (container,) = pod["containers"]
    store = settings_with({entry["name"]: entry["value"] for entry in container["env"]}, tmp_path).model.store
    assert {"name": "models", "mountPath": store} in container["volumeMounts"]
    assert f"\nUSER {pod['securityContext']['runAsUser']}:" in (DEPLOY / "Dockerfile").read_text()


def test_the_images_build_gets_every_package():
    lines = (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines()
    admitted = {line.removeprefix("!") for line in lines if line.startswith("!")}
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ].values()
    assert {"churn_models", *folders} <= admitted
    assert [name for name in admitted if not (ROOT / name).exists()] == []
