"""A Spark session that starts in the background, while the snapshot is being read."""

import os
import re
import shutil
import sys
import zipfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..errors import ChurnError, UsageError
from ..settings import SparkSettings
from .launch import launch_jvm, with_argument_files

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

NO_JAVA = (
    "Spark needs Java 17 or later. Install it (Debian, Ubuntu: `apt install default-jre-headless`; "
    "macOS: `brew install --cask temurin@21`), or point JAVA_HOME at it."
)
# A task has one core. Libraries that each start a thread per core would compete for the cores.
ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home) / "bin") if home else None):
        raise UsageError(NO_JAVA)


def spark_path(folder: Path, *, pattern: bool = False) -> str:
    """A local folder, whatever the cluster's default file system. Spark reads a path as a glob pattern."""
    path = folder.as_posix()
    return "file://" + (re.sub(r"[\\{}\[\]*?]", r"\\\g<0>", path) if pattern else path)


class Spark:
    """Uses the process's session if it has one, as in a notebook. Otherwise it starts and stops its own."""

    def __init__(self, settings: SparkSettings, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self._starting: Future[SparkSession] | None = None
        self._warming_up: Future[None] | None = None
        self._background = ThreadPoolExecutor(1)
        self._is_ours = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._background.shutdown(cancel_futures=True)
        if self._starting and self._is_ours:
            with suppress(Exception):  # a dead JVM must not hide why the run failed
                self._starting.result().stop()

    def start(self) -> "Future[SparkSession]":
        if self._starting is None:
            require_java()
            import pyspark.sql  # noqa: F401 (two threads that import it at once can each see it incomplete)

            self._starting = self._background.submit(self._launch)
        return self._starting

    def warm_up(self, job: Callable[["SparkSession"], None]) -> None:
        """Run a first job in the background, once. If it fails, so will the real one, which reports it."""
        if self._warming_up is None:
            starting = self.start()
            self._warming_up = self._background.submit(lambda: job(starting.result()))

    def session(self) -> "SparkSession":
        if self._warming_up:
            self._warming_up.exception()  # waits
        return self.start().result()

    def _launch(self) -> "SparkSession":
        from pyspark import SparkConf, SparkContext
        from pyspark.errors import PySparkRuntimeError
        from pyspark.sql import SparkSession

        try:
            session = SparkSession.active()
        except PySparkRuntimeError:
            options = with_argument_files(self._conf(), self.folder)
            conf = SparkConf().setAll(list(options.items()))
            output = self.folder / "spark.log"  # Spark's own output can quote rows, so it stays in staging
            try:
                with output.open("wb") as sink:
                    gateway = SparkContext._gateway or launch_jvm(options, self.folder, sink)
                session = SparkSession(SparkContext(conf=conf, gateway=gateway))
            except Exception as error:
                raise _start_failure(error, output.read_text(errors="replace")) from error
            self._is_ours = True
        if not str(session.sparkContext.master).startswith("local"):
            session.sparkContext.addPyFile(str(self._pack_code()))
        return session

    def _conf(self) -> dict[str, str]:
        conf = {
            "spark.app.name": "churn",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": str(self.folder / "catalog"),
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.caseSensitive": "true",
            **{f"spark.executorEnv.{name}": "1" for name in ONE_THREAD},
        }
        submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        if "master" in self.settings.model_fields_set or not submitted:
            # Local mode gives a task one attempt unless the master says otherwise.
            conf["spark.master"] = re.sub(r"^(local\[[^,]+)\]$", r"\1,3]", self.settings.master)
        if conf.get("spark.master", "").startswith("local"):
            os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
            os.environ["PYSPARK_PYTHON"] = sys.executable
            conf |= {
                "spark.driver.host": "127.0.0.1",
                "spark.driver.bindAddress": "127.0.0.1",
                "spark.local.dir": str(self.folder / "spark"),
                # The JVM only moves bytes. Its optimising compiler costs more than it saves.
                "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
            }
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        return conf | {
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
