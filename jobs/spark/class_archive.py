"""Java's class data archive, with which Spark starts in under half the time.

A run that finds none lists the classes that it loads. A process of its own then makes the archive, so that the
run does not wait for it. Java ignores an archive that does not fit. It holds Spark's code, and no data.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import filelock

MOST_KEPT = 3  # each is about 150 MB
_LAST_TO_LOAD = "ArrowEvalPythonExec"  # a run that scored nothing has not listed all that a night needs


@dataclass(frozen=True)
class ClassArchive:
    java: Path
    path: Path

    @classmethod
    def find(cls, java: str, spark_home: str) -> Self | None:
        """None if there is no private place to keep it."""
        try:
            folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "churn"
            folder.mkdir(0o700, parents=True, exist_ok=True)
            program, status = Path(java).resolve(), folder.stat()
            parts = [(path, path.stat().st_mtime_ns) for path in (program, Path(spark_home, "jars"))]
        except (OSError, RuntimeError):
            return None
        if status.st_uid != os.getuid() or status.st_mode & 0o022 or not os.access(folder, os.W_OK):
            return None
        digest = hashlib.sha256(repr((parts, os.environ.get("SPARK_CONF_DIR"))).encode()).hexdigest()[:16]
        return cls(program, folder / f"{digest}.jsa")

    def java_option(self, class_list: Path) -> str:
        if self.path.exists():
            return f"-XX:SharedArchiveFile={self.path}"
        return f"-XX:DumpLoadedClassList={class_list}"

    def make_later(self, class_list: Path, class_path: str) -> None:
        with suppress(OSError):
            if _LAST_TO_LOAD in class_list.read_text(errors="replace"):
                with class_list.open() as listed:  # open, since staging is about to be removed
                    subprocess.Popen(
                        [sys.executable, "-P", "-m", __name__, self.java, self.path, class_path],
                        stdin=listed,
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        cwd=self.path.parent,
                        start_new_session=True,
                    )

    def make(self, class_path: str) -> None:
        folder = self.path.parent
        listed, unfinished = folder / "classes.txt", folder / "unfinished"
        with suppress(filelock.Timeout), filelock.FileLock(folder / "lock", blocking=False):
            if not self.path.exists():
                with listed.open("wb") as copy:
                    shutil.copyfileobj(sys.stdin.buffer, copy)
                files = [f"-XX:SharedClassListFile={listed}", f"-XX:SharedArchiveFile={unfinished}"]
                subprocess.run([self.java, "-Xshare:dump", *files, "-cp", class_path], check=True)
                unfinished.rename(self.path)
                for old in sorted(folder.glob("*.jsa"), key=os.path.getmtime)[:-MOST_KEPT]:
                    old.unlink()


if __name__ == "__main__":
    os.nice(19)
    ClassArchive(*map(Path, sys.argv[1:3])).make(sys.argv[3])
