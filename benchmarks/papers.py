"""Both papers' experiments, with the published figures beside ours.

python -m benchmarks.papers DATA_FOLDER [--paper focal] [--folds 10] [--models Proposed LR] [--cached]

A paper-size net takes minutes a fit. Finished fits are cached, so stop it and start it again freely.
"""

import argparse
from pathlib import Path

from . import coattention_paper, focal_paper
from .cells import CACHE

MODELS = list(coattention_paper.PUBLISHED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds telecom.csv and the others")
    parser.add_argument("--paper", choices=("coattention", "focal"), help="only this paper")
    parser.add_argument("--folds", type=int, choices=range(1, 11), default=1, help="of the first paper's ten")
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, default=MODELS, help="the first paper's to fit"
    )
    parser.add_argument("--cached", action="store_true", help="fit nothing; show what is already done")
    parser.add_argument("--plots", type=Path, default=CACHE / "plots", help="where the plots go")
    arguments = parser.parse_args()
    data, plots, run = arguments.data, arguments.plots, not arguments.cached
    plots.mkdir(parents=True, exist_ok=True)
    if arguments.paper != "coattention":
        focal_paper.report(data, plots, run=run)
    if arguments.paper != "focal":
        coattention_paper.report(data, plots, folds=arguments.folds, models=arguments.models, run=run)
    print(f"\nPlots are in {plots}")


if __name__ == "__main__":
    main()
