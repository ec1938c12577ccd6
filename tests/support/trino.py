"""A throwaway Trino server on loopback, with an Iceberg catalog in a folder. It is conda-forge's `trino-server`."""

import uuid
from pathlib import Path

from .servers import Server, unavailable

PREFIX = Path(__file__).parents[2] / ".tools" / "trino"  # see .ci/run
HOME = PREFIX / "opt" / "trino-server"


class Trino(Server):
    """Its limits, such as that on a statement's length, are the defaults.

    `short_lived` leaves out Java's optimising compiler, which costs more than it saves on small tables.
    """

    admin_database = "information_schema"
    first_query = "SHOW SCHEMAS"  # it fails until the catalog has a worker
    stop_signal = 9

    def __init__(self, short_lived=True):
        self.short_lived = short_lived
        super().__init__(PREFIX / "bin" / "java" if HOME.exists() else unavailable("Trino"))

    def initialise(self):
        self.run("mkdir", "-p", "etc/catalog", "plugin", "data")
        for plugin in ("iceberg", "memory"):
            (self.folder / "plugin" / plugin).symlink_to(HOME / "plugin" / plugin)
        (self.folder / "etc/catalog/memory.properties").write_text("connector.name=memory\n")
        (self.folder / "etc/config.properties").write_text(
            "node.environment=test\nnode.id=test\nnode.internal-address=127.0.0.1\nnode.bind-ip=127.0.0.1\n"
            f"http-server.http.port={self.port}\ndiscovery.uri=http://127.0.0.1:{self.port}\n"
            "http-server.log.enabled=false\n"
            # A finished query's text and plan stay in the heap, which is small here.
            "query.max-history=10\nquery.min-expire-age=30s\n"
        )
        (self.folder / "etc/catalog/iceberg.properties").write_text(
            "connector.name=iceberg\niceberg.catalog.type=TESTING_FILE_METASTORE\n"
            f"hive.metastore.catalog.dir=file://{self.folder}/data\n"
        )

    def command(self):
        quick = ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m"] if self.short_lived else []
        options = [
            "-Xmx3g",
            "-XX:+UseG1GC",
            "-Djdk.attach.allowAttachSelf=true",
            "-Dconfig=etc/config.properties",
        ]
        return [self.program, *quick, *options, "-cp", f"{HOME}/lib/*", "io.trino.server.TrinoServer"]

    def url(self, database):
        return f"trino://churn@127.0.0.1:{self.port}/iceberg/{database}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE SCHEMA {name}")
        return self.url(name)
