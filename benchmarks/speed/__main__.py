"""The whole `churn score` process beside its peers, PostgreSQL to PostgreSQL, with nothing else running.

python -m benchmarks.speed DATA_FOLDER [--only CASE ...] [--url URL]
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil

from churn_jobs.spark import class_archive
from tests.support.servers import PostgreSQL
from tests.support.trino import Trino

from .measure import Timing, timed
from .setup import Bench
from .trino import TrinoBench

MILLION = 1_000_000
CASES = {
    "mlflow": lambda bench: peer(bench, "mlflow", MILLION),
    "hand-tuned": lambda bench: peer(bench, "hand_tuned", MILLION),
    "default": lambda bench: ours(bench, "default", MILLION),
    "campaign": lambda bench: ours(bench, "campaign", MILLION),
    "paper": lambda bench: ours(bench, "paper", MILLION),
    "default-trino": lambda bench: on_trino(bench, "default"),
    "campaign-trino": lambda bench: on_trino(bench, "campaign"),
    "mlflow-10k": lambda bench: peer(bench, "mlflow", 10_000),
    "hand-tuned-10k": lambda bench: peer(bench, "hand_tuned", 10_000),
    "default-10k": lambda bench: ours(bench, "default", 10_000),
    "default-history": lambda bench: ours(bench, "default", MILLION, nights_before=30),
    "default-10m": lambda bench: ours(bench, "default", 10 * MILLION),
    "retrain-10k": lambda bench: retraining(bench, 10_000),
    "retrain-1m": lambda bench: retraining(bench, MILLION),
}


def churn(folder: Path, job: str) -> list[str]:
    return [sys.executable, "-m", "churn_jobs", "--project", str(folder), "--json-logs", job]


def retraining(bench: Bench, rows: int) -> Timing:
    folder = bench.untrained_project(f"retrain_{rows}", "default", bench.table(rows, labelled=True))
    return timed(churn(folder, "retrain"))


def ours(bench: Bench, name: str, customers: int, nights_before: int = 0) -> Timing:
    project = bench.project(name, customers)
    command = churn(project.folder, "score")
    if nights_before:
        timed(command)
        bench.copy_night_into_history(project, nights_before)
    bench.settle()
    timing = timed(command)
    if nights_before:
        print(f"A filtered query on churn_current: {bench.time_filtered_query(project):.2f} s", flush=True)
    return timing


def make_class_archive(bench: Bench) -> None:
    """As a machine's first night does, once."""
    print(f"The first night of 10,000 customers: {ours(bench, 'default', 10_000).seconds:.1f} s", flush=True)
    for process in psutil.process_iter(["cmdline"]):
        if class_archive.__name__ in (process.info["cmdline"] or ()):
            process.wait()


def on_trino(postgresql: Bench, name: str) -> Timing:
    """The second night, because Java has by then compiled what it uses, as on a server that stays up."""
    with ExitStack() as stack:
        server = Trino(short_lived=False)
        stack.callback(server.remove)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bench = TrinoBench(postgresql, server.new_database(), folder)
        print(
            f"The first night on a new Trino server: {ours(bench, name, MILLION).seconds:.1f} s", flush=True
        )
        return ours(bench, name, MILLION)


def peer(bench: Bench, name: str, customers: int) -> Timing:
    """The peers run the paper preset's own Keras net and LightGBM trees."""
    model = next(bench.project("paper", MILLION).path("models").iterdir())
    command = [
        sys.executable,
        "-m",
        "benchmarks.speed.peers",
        name,
        bench.url,
        bench.table(customers),
        str(model),
    ]
    timed([*command, str(bench.folder / name), "--prepare"])
    bench.settle()
    return timed([*command, str(bench.folder / name)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds telecom.csv")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--url", help="an empty PostgreSQL database; by default a throwaway server is started"
    )
    parser.add_argument("--work", type=Path, help="with --url: keeps the trained projects between runs")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        if not arguments.url:
            server = PostgreSQL()
            stack.callback(server.remove)
        folder = arguments.work or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bench = Bench(arguments.data / "telecom.csv", arguments.url or server.new_database(), folder)
        make_class_archive(bench)
        timings = {}
        for case in arguments.only:
            timings[case] = CASES[case](bench)
            print(case, timings[case], file=sys.stderr, flush=True)

    print(
        "| pipeline | seconds | against hand-tuned | against MLflow | peak GB | stages |\n" + "|---" * 6 + "|"
    )
    for case, timing in timings.items():
        size = {"default": "", "paper": "", "default-10k": "-10k"}.get(case)
        others = [timings.get(f"{name}{size}") for name in ("hand-tuned", "mlflow")]
        ratios = [f"{other.seconds / timing.seconds:.1f}x" if other else "" for other in others]
        stages = ", ".join(f"{name.lower()} {seconds:.1f}" for name, seconds in timing.stages.items())
        print(f"| {case} | {timing.seconds:.1f} | {' | '.join(ratios)} | {timing.peak_gb:.1f} | {stages} |")


if __name__ == "__main__":
    main()
