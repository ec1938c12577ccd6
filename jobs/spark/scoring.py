"""Staged rows through both models, by an iterator pandas UDF, and back to staging."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import unix_date
from pyspark.sql.pandas.functions import pandas_udf

from ..errors import ChurnError, without_values
from ..snapshot.extract import Snapshot
from . import worker

BATCH_CELLS = 400_000
PASSED_ON = ("source_row", "customer_id", "customer_value", "already_churned", "contactable")


def score_rows(rows: DataFrame, model_folder: Path, hidden: tuple[str, ...]) -> DataFrame:
    folder = str(model_folder)

    def both_models(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        return worker.score_batches(batches, folder, hidden)

    # Marked so, Spark does not evaluate it again for each field that is selected from its result.
    udf = pandas_udf(both_models, worker.RESULT_SCHEMA).asNondeterministic()  # type: ignore[call-overload]
    features = [name for name in rows.columns if re.fullmatch(r"f\d+", name)]
    segments = [name for name in rows.columns if name.startswith("segment")]
    result = udf(unix_date("as_of"), "at_risk_from", *features).alias("result")
    return rows.select(*PASSED_ON, *segments, result).select(*PASSED_ON, *segments, "result.*")


def score_snapshot(session: SparkSession, snapshot: Snapshot, model_folder: Path) -> None:
    """Adds the view `scored` to the snapshot's database: every row that was not set aside."""
    stager = snapshot.stager
    rows_folder, scores_folder = stager.rows_folder, stager.folder / "scores"
    hidden = stager.settings.retention.hidden_reasons
    try:
        rows = session.read.parquet(spark_path(rows_folder, pattern=True)).where("problem IS NULL")
        session.conf.set(
            "spark.sql.execution.arrow.maxRecordsPerBatch", max(BATCH_CELLS // len(rows.columns), 1000)
        )
        writer = score_rows(rows, model_folder, hidden).write.option("parquet.block.size", 16 << 20)
        writer.parquet(spark_path(scores_folder))
    except Exception as error:
        # Spark's message is a page of stack frames, with the cause last.
        causes = re.findall(r"^(?:Caused by: |: )?[\w.]+(?:Error|Exception): (.+)", str(error), re.MULTILINE)
        cause = without_values(causes[-1])[:300] if causes else type(error).__name__
        raise ChurnError(f"Spark failed while scoring: {cause}") from error
    snapshot.database.read_parquet([str(path) for path in scores_folder.glob("*.parquet")]).create_view(
        "results"
    )
    snapshot.database.execute("CREATE VIEW scored AS FROM results ANTI JOIN rejected USING (source_row)")


def spark_path(folder: Path, *, pattern: bool = False) -> str:
    """A local folder, whatever the cluster's default file system. Spark reads a path as a glob pattern."""
    path = folder.as_posix()
    return "file://" + (re.sub(r"[\\{}\[\]*?]", r"\\\g<0>", path) if pattern else path)
