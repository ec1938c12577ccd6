"""A Spark session that starts in the background, while the snapshot is being read."""

import os
import re
import shlex
import shutil
import sys
import zipfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import duckdb

from ..errors import ChurnError, UsageError
from ..settings import SparkSettings
from .class_archive import ClassArchive
from .connect import connect
from .folder import Folder
from .launch import launch_jvm, with_argument_files

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Result = TypeVar("Result")

NO_JAVA = (
    "Spark needs Java 17 or later. Install it (Debian, Ubuntu: `apt install default-jre-headless`; "
    "macOS: `brew install --cask temurin@21`), or point JAVA_HOME at it."
)
OWN_JAVA = Path(sys.prefix) / "java"  # from deploy/get-java.sh, where the machine had none
# A task has one core. Libraries that each start a thread per core would compete for the cores.
ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
DRIVER_BYTES, WORKER_BYTES = 3 * 2**30, 3 * 2**28  # the first with the JVM
CLASS_LIST = "classes.txt"
SQL_CONF = {"spark.sql.session.timeZone": "UTC", "spark.sql.caseSensitive": "true"}


def require_java() -> str:
    """Returns the program."""
    if OWN_JAVA.exists():
        os.environ["JAVA_HOME"] = str(OWN_JAVA)
    home = os.environ.get("JAVA_HOME")
    if not (program := shutil.which("java", path=str(Path(home) / "bin") if home else None)):
        raise UsageError(NO_JAVA)
    return program


def local_workers(cores: int, memory: int) -> int:
    return max(min(cores, (memory - DRIVER_BYTES) // WORKER_BYTES), 1)


def _cores_and_memory() -> tuple[int, int]:
    """What this process may use. DuckDB reads a container's limits, and takes 80% of the memory."""
    sql = "SELECT current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
    with duckdb.connect() as database:
        cores, memory = database.sql(sql).fetchall()[0]
    return cores, memory


class Spark:
    """Uses the process's session if it has one, as in a notebook. Otherwise it starts and stops its own."""

    # A job within another, as in a backtest, need not send the code to a cluster again.
    _code_sent_by: ClassVar["Spark | None"] = None

    def __init__(self, settings: SparkSettings, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        # What the workers read and write.
        self.shared = (
            Folder.at(settings.staging) / folder.name if settings.stages_remotely else Folder.at(folder)
        )
        self.workers = local_workers(*_cores_and_memory()) if settings.master == "local[*]" else None
        self._starting: Future[SparkSession] | None = None
        self._archive: ClassArchive | None = None
        self._background = ThreadPoolExecutor(1)
        self._is_ours = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._background.shutdown(cancel_futures=True)
        if Spark._code_sent_by is self:
            Spark._code_sent_by = None
        if self._starting and self._is_ours:
            with suppress(Exception):  # a dead JVM must not hide why the run failed
                session, listed = self._starting.result(), self.folder / CLASS_LIST
                if self._archive and listed.exists():
                    jvm: Any = session.sparkContext._jvm
                    self._archive.make_later(listed, jvm.System.getProperty("java.class.path"))
                session.stop()

    def start(self) -> "Future[SparkSession]":
        if self._starting is None:
            # Here, since two threads that import it at once can each see it incomplete.
            from pyspark.sql import is_remote

            if not (self.settings.uses_connect or is_remote()):
                require_java()
            self._starting = self._background.submit(self._launch)
        return self._starting

    def in_background(self, job: Callable[["SparkSession"], Result]) -> Future[Result]:
        starting = self.start()
        return self._background.submit(lambda: job(starting.result()))

    def session(self) -> "SparkSession":
        return self.start().result()

    def _launch(self) -> "SparkSession":
        from pyspark.errors import PySparkRuntimeError
        from pyspark.sql import SparkSession, is_remote

        try:
            session = SparkSession.active()
        except PySparkRuntimeError:
            remote = self.settings.master if self.settings.uses_connect else None
            session = connect(remote, SQL_CONF, self._own_conf()) if remote else self._launch_jvm()
            self._is_ours = True
        has_executors = is_remote() or not str(session.sparkContext.master).startswith("local")
        if has_executors and not Spark._code_sent_by:
            session.addArtifacts(str(self._pack_code()), pyfile=True)
            Spark._code_sent_by = self
        return session

    def _launch_jvm(self) -> "SparkSession":
        from pyspark import SparkConf, SparkContext
        from pyspark.sql import SparkSession

        options = with_argument_files(self._conf(), self.folder)
        conf = SparkConf().setAll(list(options.items()))
        output = self.folder / "spark.log"  # Spark's own output can quote rows, so it stays in staging
        try:
            with output.open("wb") as sink:
                gateway = SparkContext._gateway or launch_jvm(options, self.folder, sink)
            return SparkSession(SparkContext(conf=conf, gateway=gateway))
        except Exception as error:
            raise _start_failure(error, output.read_text(errors="replace")) from error

    def _conf(self) -> dict[str, str]:
        conf = {
            "spark.app.name": "churn",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": str(self.folder / "catalog"),
            **SQL_CONF,
            **{f"spark.executorEnv.{name}": "1" for name in ONE_THREAD},
        }
        submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        if "master" in self.settings.model_fields_set or not submitted:
            # Local mode gives a task one attempt unless the master says otherwise.
            master = f"local[{self.workers}]" if self.workers else self.settings.master
            conf["spark.master"] = re.sub(r"^(local\[[^,]+)\]$", r"\1,3]", master)
        if conf.get("spark.master", "").startswith("local"):
            os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
            os.environ["PYSPARK_PYTHON"] = sys.executable
            conf |= {
                "spark.driver.host": "127.0.0.1",
                "spark.driver.bindAddress": "127.0.0.1",
                "spark.local.dir": str(self.folder / "spark"),
                "spark.driver.extraJavaOptions": shlex.join(self._local_java_options()),
            }
            if "SPARK_HOME" not in os.environ:  # which may be another version than the installed one
                conf["spark.python.daemon.module"] = f"{__package__}.daemon"
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        return conf | self._own_conf()

    def _local_java_options(self) -> list[str]:
        """The JVM only hands out tasks. Its optimising compiler costs more than it saves."""
        from pyspark.find_spark_home import _find_spark_home

        options = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        if "spark.driver.extraClassPath" not in self.settings.conf:
            self._archive = ClassArchive.find(require_java(), _find_spark_home())
        return [*options, self._archive.java_option(self.folder / CLASS_LIST)] if self._archive else options

    def _own_conf(self) -> dict[str, str]:
        return {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in self.settings.conf.items()
        }

    def _pack_code(self) -> Path:
        """Our two packages, so that executors run the driver's code and need only its dependencies."""
        archive = self.folder / f"{self.folder.name}.zip"
        with zipfile.ZipFile(archive, "w") as packed:
            for package in ("churn_models", "churn_jobs"):
                root = Path(str(files(package)))
                for path in root.rglob("*.py"):
                    packed.write(path, Path(package) / path.relative_to(root))
        return archive


def _start_failure(error: Exception, output: str) -> ChurnError:
    if re.search("UnsupportedClassVersionError|Unable to locate a Java Runtime", output):
        return UsageError(NO_JAVA)
    cause = re.search(r"(?:Exception|Error): (.+)", f"{error}\n{output}")
    return ChurnError(f"Spark did not start: {cause[1] if cause else error}. Check the [spark] settings.")
