"""One attempt at a job, in a process of its own, so that its memory and its crashes end with it."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..alerts import HOLD_VARIABLE
from ..errors import ChurnError

GRACE_SECONDS = 30  # for a run to record its failure and remove its staging


@dataclass(frozen=True)
class Outcome:
    exit_status: int = 0
    message: str = ""  # after a success: what failed once the night was published
    killed: bool = False  # by a signal or by the time limit


@dataclass(frozen=True)
class Launcher:
    """Runs `command` plus a job's arguments. Setting `stopping` ends whatever is running."""

    command: Sequence[str]
    stopping: threading.Event

    def run(self, arguments: Sequence[str], *, limit_minutes: float) -> Outcome:
        with tempfile.NamedTemporaryFile("r", encoding="utf-8", prefix="churn-alert-") as held:
            process = subprocess.Popen(
                [*self.command, *arguments],
                stdin=subprocess.DEVNULL,
                env={**os.environ, HOLD_VARIABLE: held.name},
                start_new_session=True,  # so that Spark's processes can be ended with it
            )
            try:
                in_time = self._wait(process, limit_minutes * 60)
            finally:
                _end(process)
            message = held.read().strip()
        status = process.returncode
        if status == 0:
            return Outcome(0, message)
        if not in_time:
            message = f"It was stopped at its time limit of {limit_minutes:g} minutes, which [schedule] sets."
        elif status < 0:
            message = f"It was killed by signal {-status}. Check whether the machine ran out of memory."
        else:
            return Outcome(status, message or f"It ended with exit status {status}. The log has the cause.")
        return Outcome(ChurnError.exit_status, message, killed=True)

    def _wait(self, process: subprocess.Popen[bytes], seconds: float) -> bool:
        """False if the time ran out."""
        deadline = time.monotonic() + seconds
        while process.poll() is None and not self.stopping.wait(0.2):
            if time.monotonic() > deadline:
                return False
        return True


def churn_command(folder: Path, options: Sequence[str]) -> list[str]:
    # -P keeps a file in the working folder from replacing a module.
    return [sys.executable, "-P", "-m", "churn_jobs", "--project", str(folder), *options]


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a group that has ended
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
