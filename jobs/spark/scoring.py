"""The staged snapshot through both models, by an iterator pandas UDF, and back to staging."""

from functools import partial

from pyspark.sql import SparkSession

from . import worker
from .blocks import for_each_block
from .folder import Folder
from .session import Spark

FEWEST_BLOCKS_TO_WARM_UP = 4  # with fewer, the checks end before Spark has started


def score_folder(session: SparkSession, source: Folder, target: Folder, task: worker.Task) -> list[str]:
    """Writes a file of scores for each staged file in `source`, and returns their names in `target`."""
    score = partial(worker.score_block, source=source, target=target.made(), task=task)
    return for_each_block(session, source.names(), score, "scoring")


def warm_up(spark: Spark, source: Folder, task: worker.Task) -> None:
    """A first job spends seconds loading code. Blocks of no rows pay for that while the checks use one core."""
    blocks = source.names()
    if len(blocks) < FEWEST_BLOCKS_TO_WARM_UP:
        return
    no_rows, folder = source.schema(blocks[0]).empty_table(), spark.shared / "warm-up"

    def score_no_rows(session: SparkSession) -> None:
        for name in blocks[: spark.workers]:
            folder.made().write(name, no_rows)
        score_folder(session, folder, folder / "scores", task)

    spark.warm_up(score_no_rows)
