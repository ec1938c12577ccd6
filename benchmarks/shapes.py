"""Every command, and the Python interface, on three engines and on shapes that nothing was tuned to.

python -m benchmarks.shapes [--engines ENGINE ...] [--shapes SHAPE ...]
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from churn_models import Bundle
from tests.support.servers import MariaDB, PostgreSQL

from .speed.measure import Timing, timed

TRAINING_ROWS = 10_000
SERVERS = {"sqlite": None, "postgresql": PostgreSQL, "mariadb": MariaDB}


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    id_length: int = 10
    levels: int = 8


SHAPES = {
    "small": Shape(5_000, 12),
    "long": Shape(500_000, 12, id_length=100, levels=5_000),
    "wide": Shape(100_000, 300),
}


def customers(shape: Shape, rows: int, seed: int) -> pd.DataFrame:
    """A category of `levels` values, a date, and then amounts, counts and short categories in turn."""
    random = np.random.default_rng(seed)
    popularity = 1 / np.arange(1, shape.levels + 1)
    town = random.choice(shape.levels, rows, p=popularity / popularity.sum())
    columns = {
        "id": [random.bytes(shape.id_length // 2 + 1).hex()[: shape.id_length] for _ in range(rows)],
        "town": np.char.add("Town ", town.astype(str)),
        "joined": np.datetime64("today") - random.integers(1, 2000, rows),
    }
    risk = -2 + 0.5 * np.sin(town)
    for number in range(shape.columns - 2):
        draw = random.normal(size=rows)
        risk += draw / (1 + number)
        columns[f"column_{number}"] = [
            np.exp(3 + draw).round(2),
            np.exp(draw).astype(int),
            np.array(["Basic", "Plus", "Premium"])[np.digitize(draw, [-0.5, 0.5])],
        ][number % 3]
    return pd.DataFrame({**columns, "churned": (random.logistic(size=rows) < risk).astype(int)})


def commands(folder: Path, url: str, files: Path, customer: str) -> Iterator[tuple[str, Timing]]:
    def churn(*arguments: object) -> Timing:
        common = [sys.executable, "-m", "churn_jobs", "--project", folder, "--json-logs"]
        return timed([str(part) for part in (*common, *arguments)])

    folder.mkdir()
    churn("load", files / "history.csv", "--table", "history", "--url", url)
    yield "load", churn("load", files / "tonight.csv", "--table", "tonight", "--url", url)
    yield "init", churn("init", "--table", "history", "--id", "id", "--label", "churned", "--url", url)
    (folder / "sql/snapshot.sql").write_text("SELECT * FROM tonight")
    yield "retrain", churn("retrain")
    yield "validate", churn("validate")
    yield "score", churn("score")
    yield "score again", churn("score")
    yield "report", churn("report")
    for command in ("status", "models list", "checks list", "checks docs"):
        yield command, churn(*command.split())
    yield "explain", churn("explain", customer)
    yield "forget", churn("forget", customer)
    yield "unpublish", churn("unpublish", pd.Timestamp.now("UTC").date(), "--yes")


def python_interface(model: Path, frame: pd.DataFrame) -> Iterator[tuple[str, float]]:
    for method in (Bundle.score, Bundle.reasons):
        started = time.perf_counter()
        method(Bundle.load(model), frame)
        yield f"Bundle.{method.__name__}", time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=SERVERS, default=list(SERVERS))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    arguments = parser.parse_args()
    seconds: dict[str, dict[str, float]] = {}
    for name in arguments.shapes:
        with tempfile.TemporaryDirectory() as files:
            files, shape = Path(files), SHAPES[name]
            tonight = customers(shape, shape.rows, seed=1).drop(columns="churned")
            tonight.to_csv(files / "tonight.csv", index=False)
            customers(shape, TRAINING_ROWS, seed=0).to_csv(files / "history.csv", index=False)
            for engine in arguments.engines:
                column = seconds.setdefault(f"{name}, {engine}", {})
                with ExitStack() as stack:
                    url = "sqlite:///warehouse.db"
                    if start := SERVERS[engine]:
                        server = start()
                        stack.callback(server.remove)
                        url = server.new_database()
                    for command, timing in commands(files / engine, url, files, tonight.id[0]):
                        print(name, engine, command, timing, file=sys.stderr, flush=True)
                        column[command] = timing.seconds
                column |= python_interface(next((files / engine / "models").iterdir()), tonight)

    print(f"| seconds | {' | '.join(seconds)} |\n" + "|---" * (len(seconds) + 1) + "|")
    for command in column:
        print(f"| {command} | {' | '.join(f'{times[command]:.1f}' for times in seconds.values())} |")


if __name__ == "__main__":
    main()
