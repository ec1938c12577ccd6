"""A throwaway MySQL server on loopback, with its default settings. .ci/run installs it."""

from pathlib import Path

from tests.support.servers import Server, unavailable

PROGRAM = Path(__file__).parents[2] / ".tools/mysql/bin/mysqld"


class MySQL(Server):
    admin_database = "mysql"
    stop_signal = 9

    def __init__(self):
        super().__init__(PROGRAM if PROGRAM.exists() else unavailable("MySQL"))

    def initialise(self):
        folders = [f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
        self.options = ["--no-defaults", *folders, *["--user=root"] * bool(self.user)]
        self.user = None  # `nobody` may be unable to reach the checkout, and MySQL runs as root if told to
        self.run(self.program, *self.options, "--initialize-insecure")

    def command(self):
        listening = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder}/socket"]
        return [self.program, *self.options, *listening, "--mysqlx=OFF"]

    def url(self, database):
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{database}"
