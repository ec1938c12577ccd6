"""bqemulator on loopback. .ci/run installs it."""

import os
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path
from unittest.mock import patch

import requests
from sqlglot import exp

from tests.support.servers import free_port, unavailable
from tests.support.statements import parsed
from tests.support.waiting import wait_for

INSTALLED = Path(__file__).parents[2] / ".tools/bigquery"


def refuse_what_bigquery_would(sql):
    """The emulator runs on DuckDB, which takes all of these."""
    tree = parsed(sql, "bigquery")
    if isinstance(tree, exp.Delete | exp.Update):
        assert tree.args.get("where"), sql
    for join in tree.find_all(exp.Join):
        assert not (join.args.get("on") and join.args["on"].find(exp.Select)), (
            f"subquery in a join's ON: {sql}"
        )
        assert not join.side or join.args["on"].find(exp.EQ), f"outer join without an equality: {sql}"
    for group in tree.find_all(exp.Group):
        assert not group.find(exp.Parameter), f"two parameters are never the same expression: {sql}"
    for union in tree.find_all(exp.Union):
        assert not union.args["distinct"] or "UNION DISTINCT" in sql, sql
    if isinstance(tree, exp.Create) and tree.kind == "VIEW":
        steps = {step.alias for step in tree.find_all(exp.CTE)}
        assert all(table.db or table.name in steps for table in tree.find_all(exp.Table)), sql
    for name in tree.find_all(exp.Alias, exp.ColumnDef):
        assert not set(name.alias_or_name) & set('!"$()*,./;?@[\\]^`{}~'), f"unfit name: {sql}"


class BigQuery:
    def __init__(self):
        found = INSTALLED.glob("lib/*/site-packages/duckdb_extension_spatial/extensions/*/*.duckdb_extension")
        extension = next(found, None) or unavailable("bqemulator")
        self.home, self.port, self.grpc_port = tempfile.TemporaryDirectory(), free_port(), free_port()
        # It needs this extension, and downloads it unless it is in the home folder. It can do without the others.
        platform = "linux_arm64" if os.uname().machine == "aarch64" else "linux_amd64"
        folder = Path(self.home.name, ".duckdb/extensions", extension.parent.name, platform)
        folder.mkdir(parents=True)
        (folder / extension.name).symlink_to(extension.resolve())
        environment = {
            "HOME": self.home.name,
            "TMPDIR": self.home.name,
            "BQEMU_ENABLE_FORMAT_EXTENSIONS": "false",
        }
        options = f"start --rest-port {self.port} --grpc-port {self.grpc_port} --log-level error"
        self.process = subprocess.Popen(
            [INSTALLED / "bin/bqemulator", *options.split()], env=environment, cwd=self.home.name
        )
        wait_for(self._is_listening)

        from google.cloud.bigquery import Client

        def strict_query(client, sql, *arguments, query=Client.query):
            if sql.strip() != "SELEC 1":  # the test of a typing error
                refuse_what_bigquery_would(sql)
            return query(client, sql, *arguments)

        self.patch = patch.object(Client, "query", strict_query)
        self.patch.start()

    def _is_listening(self):
        assert self.process.poll() is None, "bqemulator stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def new_database(self):
        name = f"test_{uuid.uuid4().hex[:12]}"
        requests.post(
            f"http://127.0.0.1:{self.port}/bigquery/v2/projects/shop/datasets",
            json={"datasetReference": {"projectId": "shop", "datasetId": name}},
        ).raise_for_status()
        return f"bigquery://shop/{name}?emulator={self.port}"

    def remove(self):
        self.patch.stop()
        self.process.kill()
        self.process.wait()
        self.home.cleanup()
