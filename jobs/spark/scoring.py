"""The staged snapshot through both models, by an iterator pandas UDF, and back to staging."""

from concurrent.futures import Future
from functools import partial

from . import worker
from .blocks import for_each_block
from .folder import Folder
from .session import Spark


def score_folder(spark: Spark, source: Folder, target: Folder, task: worker.Task) -> Future[list[str]]:
    """Begins to write a file of scores for each staged file in `source`. Gives their names in `target`.

    To stop it, remove `source`.
    """
    names, score = source.names(), partial(worker.score_block, source=source, target=target.made(), task=task)
    return spark.in_background(lambda session: for_each_block(session, names, score, "scoring"))
