"""Wall time, time per stage and peak memory of a command with all its child processes."""

import json
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gb: float
    stages: dict[str, float]


def timed(command: list[str]) -> Timing:
    """The command logs each stage as a JSON line. Memory is the sum of resident sizes, sampled each second."""
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                peak = max(
                    peak, sum(each.memory_info().rss for each in (root, *root.children(recursive=True)))
                )
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
        seconds = time.perf_counter() - started
        output.seek(0)
        lines = output.read().splitlines()
    if process.returncode:
        raise RuntimeError("\n".join(lines[-40:]))
    records = [json.loads(line) for line in lines if line.startswith("{") and '"stage"' in line]
    stages = {record["stage"]: record["seconds"] for record in records}
    return Timing(seconds, peak / 1e9, {"start and exit": round(seconds - sum(stages.values()), 1), **stages})
