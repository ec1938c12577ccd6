"""The default preset's time and memory on simulated customers, stage by stage.

python -m benchmarks.training_time [--rows 1000000] [--columns 20]
"""

import argparse
import resource
from collections import defaultdict

import numpy as np

from churn_models import train

from .cells import clocks, print_table
from .shapes import Shape, customers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    arguments = parser.parse_args()
    frame = customers(Shape(arguments.rows, arguments.columns), arguments.rows, seed=0)
    labels, ids = frame.pop("churned"), frame.pop("id")

    seconds, last = defaultdict(lambda: np.zeros(2)), clocks()

    def progress(stage: str, done: int, total: int) -> None:
        nonlocal last
        now = clocks()
        seconds[stage] += now - last
        last = now

    train(frame, labels, ids=ids, progress=progress)
    seconds["all"] = sum(seconds.values())
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    rows = [[stage, *(f"{value:.0f}" for value in both)] for stage, both in seconds.items()]
    print_table(
        f"{arguments.rows:,} rows, {gigabytes:.1f} GB at most", ["stage", "seconds", "CPU-seconds"], rows
    )


if __name__ == "__main__":
    main()
