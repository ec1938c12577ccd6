"""From a table of events to a model, beside BG/NBD and getML: the mean AUC, and the time to a training frame.

python -m benchmarks.events DATA_FOLDER --getml PYTHON
python -m benchmarks.events --scale

Every part uses all the cores that the process may use. `taskset` gives it fewer.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from tests.support.servers import PostgreSQL

from .logs import DUCKDB, LOGS, load_log, start_project
from .quality import MODELS, mean_aucs
from .speed import at_scale, beside_getml

ENGINES = ("duckdb", "postgresql")
Line = dict[str, object]


def quality(options: argparse.Namespace, scratch: Path) -> Iterator[Line]:
    models = [model for model in MODELS if model in options.only]
    for name in options.logs if models else ():
        log, folder = LOGS[name], scratch / name
        log = replace(log, score_dates=options.dates or log.score_dates)
        load_log(log, options.data, folder)
        with closing(start_project(log, folder)) as project:
            aucs = mean_aucs(project, log, models, options.getml)
        yield {"mean AUC": name, **{model: f"{auc:.4f}" for model, auc in aucs.items()}}


def speed(options: argparse.Namespace, scratch: Path) -> Iterator[Line]:
    for engine in filter(options.only.__contains__, ENGINES):
        with ExitStack() as stack:
            if server := engine == "postgresql" and PostgreSQL():
                stack.callback(server.remove)
            for name in options.logs:
                log, folder = LOGS[name], scratch / f"{name}-{engine}"
                url = server.new_database() if server else DUCKDB
                load_log(log, options.data, folder, url)
                with closing(start_project(log, folder, url)) as project:
                    yield {"training frame": f"{name}, {engine}", **beside_getml(project, log, options.getml)}


def scale(options: argparse.Namespace, scratch: Path) -> Iterator[Line]:
    for millions in options.scale or (5, 50):
        folder = (options.keep or scratch) / f"{millions}-million"
        yield {"million events": millions, **at_scale(millions, folder)}


def print_table(lines: Iterator[Line]) -> None:
    """Each line as soon as it is measured."""
    for number, line in enumerate(lines):
        if not number:
            print(f"\n| {' | '.join(line)} |\n{'|---' * len(line)}|")
        print(f"| {' | '.join(map(str, line.values()))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds the event logs")
    parser.add_argument("--getml", type=Path, default=sys.executable, help="a Python that has getML 1.5")
    parser.add_argument("--logs", nargs="+", choices=LOGS, default=["online_retail_ii", "complete_journey"])
    parts = [*MODELS, *ENGINES]
    parser.add_argument(
        "--only", nargs="+", choices=parts, default=parts, help="models to measure, and engines to time"
    )
    parser.add_argument("--dates", nargs="+", help="other score dates for the AUC, as YYYY-MM-DD")
    parser.add_argument(
        "--scale",
        nargs="*",
        type=int,
        metavar="MILLIONS",
        help="time simulated events instead: 5 and 50 million",
    )
    parser.add_argument("--keep", type=Path, help="with --scale: a folder that keeps the tables between runs")
    options = parser.parse_args()
    if options.scale is None and not options.data:
        parser.error("give the data folder, or --scale")
    with tempfile.TemporaryDirectory() as scratch:
        for part in (quality, speed) if options.scale is None else (scale,):
            print_table(part(options, Path(scratch)))


if __name__ == "__main__":
    main()
