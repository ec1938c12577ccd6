"""Work on Spark, a block of customers at a time.

A Spark row only names a block, which the worker reads and writes itself. With a row per customer, the JVM spends
longer converting values than the models spend scoring them, and needs its own access to staging.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

import pandas as pd
import pyarrow as pa

from ..errors import ChurnError, UsageError, without_values
from .folder import Folder

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Block = TypeVar("Block")
Result = TypeVar("Result")


def for_each_block(
    session: "SparkSession", blocks: Sequence[Block], work: Callable[[Block], Result], doing: str
) -> list[Result]:
    """Each block is a task, which Spark may try again. Only one attempt's result comes back."""
    from pyspark import cloudpickle
    from pyspark.sql.pandas.functions import pandas_udf

    def results(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        for numbers in batches:
            yield pd.Series([cloudpickle.dumps(work(blocks[number])) for number in numbers], dtype=object)

    try:
        done = _numbered(session, blocks).select(pandas_udf(results, "binary")("id")).collect()  # type: ignore[call-overload]
    except Exception as error:
        raise _failure(error, doing) from error
    return [cloudpickle.loads(result) for (result,) in done]


def as_frame(session: "SparkSession", folder: Folder) -> "DataFrame":
    """The folder's blocks, which must have the same types."""
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    if folder.is_local:  # Spark reads a path as a glob pattern
        return session.read.parquet("file://" + re.sub(r"[\\{}\[\]*?]", r"\\\g<0>", folder.path))
    names = folder.names()
    schema = from_arrow_schema(folder.schema(names[0]), prefer_timestamp_ntz=True)
    expected = to_arrow_schema(schema, timezone="UTC")

    def rows(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for number in batch[0].to_pylist():
                yield from folder.read(names[number]).cast(expected).to_batches()

    return _numbered(session, names).mapInArrow(rows, schema)


def _numbered(session: "SparkSession", blocks: Sequence[object]) -> "DataFrame":
    return session.range(0, len(blocks), numPartitions=len(blocks))


def _failure(error: Exception, doing: str) -> ChurnError:
    # Spark's message is a page of stack frames, with the cause last.
    causes = re.findall(r"^(?:Caused by: |: )?([\w.]+(?:Error|Exception)): (.+)", str(error), re.MULTILINE)
    kind, cause = causes[-1] if causes else ("", type(error).__name__)
    if kind == "FileNotFoundError":
        return UsageError(
            "Spark's workers do not see the staged files. Point spark.staging at a mount or an object store "
            "that they share with this host."
        )
    return ChurnError(f"Spark failed while {doing}: {without_values(cause)[:300]}")
