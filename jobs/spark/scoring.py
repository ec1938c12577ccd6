"""The staged snapshot through both models, by an iterator pandas UDF, and back to staging.

A Spark row is one staged Parquet file: a block of customers. With a row per customer, the JVM spends longer
converting values than the models spend scoring them.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql.pandas.functions import pandas_udf

from ..errors import ChurnError, without_values
from . import worker
from .session import Spark, spark_path

FEWEST_BLOCKS_TO_WARM_UP = 4  # with fewer, the checks end before Spark has started
# Otherwise the JVM buffers a hundred blocks before it writes one, and compresses them a second time.
BLOCK_BY_BLOCK = {
    "compression": "none",
    "parquet.enable.dictionary": "false",
    "parquet.block.size": "1024",
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "1",
}


def score_folder(session: SparkSession, source: Path, task: worker.Task) -> list[Path]:
    """Returns a Parquet file of scores for each staged file in `source`."""
    target = source.with_name("scores")
    try:
        _score_folder(session, source, target, task)
    except Exception as error:
        # Spark's message is a page of stack frames, with the cause last.
        causes = re.findall(r"^(?:Caused by: |: )?[\w.]+(?:Error|Exception): (.+)", str(error), re.MULTILINE)
        cause = without_values(causes[-1])[:300] if causes else type(error).__name__
        raise ChurnError(f"Spark failed while scoring: {cause}") from error
    return list(_unpacked(target))


def warm_up(spark: Spark, source: Path, task: worker.Task) -> None:
    """A first job spends seconds loading code. Blocks of no rows pay for that while the checks use one core."""
    blocks = list(source.iterdir())
    if len(blocks) < FEWEST_BLOCKS_TO_WARM_UP:
        return
    no_rows, folder = pq.read_schema(blocks[0]).empty_table(), spark.folder / "warm-up"

    def score_no_rows(session: SparkSession) -> None:
        folder.mkdir()
        for number in range(min(len(blocks), session.sparkContext.defaultParallelism)):
            pq.write_table(no_rows, folder / f"{number}.parquet")
        _score_folder(session, folder, folder / "scores", task)

    spark.warm_up(score_no_rows)


def _score_folder(session: SparkSession, source: Path, target: Path, task: worker.Task) -> None:
    def both_models(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        return worker.score_blocks(batches, task)

    session = session.newSession()  # a notebook's own session keeps its settings
    session.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 1)
    blocks = session.read.format("binaryFile").load(spark_path(source, pattern=True))
    scores = blocks.select(pandas_udf(both_models, "binary")("content"))  # type: ignore[call-overload]
    scores.toDF("content").write.options(**BLOCK_BY_BLOCK).parquet(spark_path(target))


def _unpacked(folder: Path) -> Iterator[Path]:
    """Each block that Spark wrote, as a file of its own."""
    for part in sorted(folder.glob("*.parquet")):
        with pq.ParquetFile(part) as blocks:
            for number, block in enumerate(blocks.iter_batches(1)):
                path = part.with_suffix(f".{number}")
                path.write_bytes(block[0][0].as_buffer())
                yield path
        part.unlink()
