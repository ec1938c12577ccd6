"""The two pipelines that a team would write for the papers' models. Neither has reasons, drift or an audit.

Both get this project's own encoder and the same trained models, so that only the plumbing differs.
"""

import argparse
import io
import json
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from churn_jobs import console

os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1", MLFLOW_DISABLE_TELEMETRY="true")
ID = "customerID"


@cache
def models(folder: str):
    import lightgbm

    import churn_models.network  # noqa: F401 (registers the net's layers with Keras)
    from churn_models.bundle import Bundle
    from churn_models.network.backend import keras, tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    bundle = Bundle.load(folder)
    return (
        bundle,
        keras.saving.load_model(f"{folder}/net.keras"),
        lightgbm.Booster(model_str=bundle.members[1].content.decode()),
    )


def probabilities(folder: str, rows: pd.DataFrame, *, on_batch: bool) -> np.ndarray:
    bundle, net, trees = models(folder)
    matrix = bundle.encoder.transform(rows)
    inputs = bundle.members[0].inputs.transform(matrix)
    if on_batch:
        parts = [net.predict_on_batch(inputs[start : start + 256]) for start in range(0, len(inputs), 256)]
    else:
        parts = [net.predict(inputs, batch_size=256, verbose=0)]
    margins = [
        np.concatenate(parts)[:, 0],
        trees.predict(bundle.members[1].view.transform(matrix), raw_score=True, num_threads=1),
    ]
    return bundle.calibration.probabilities(np.array(margins))["blend"]


def check(rows: pd.DataFrame, folder: str) -> list[str]:
    """Two expectations a column, on pandas. Returns the model's columns."""
    import great_expectations as gx
    from great_expectations import expectations as expect

    columns = json.loads(Path(folder, "encoder.json").read_text())["columns"]
    suite = [expect.ExpectColumnValuesToBeUnique(column=ID)]
    for column in columns:
        suite.append(expect.ExpectColumnValuesToNotBeNull(column=column["name"], mostly=0.9))
        if column["levels"]:
            suite.append(
                expect.ExpectColumnValuesToBeInSet(column=column["name"], value_set=column["levels"])
            )
        else:
            suite.append(expect.ExpectColumnValuesToBeBetween(column=column["name"], min_value=0))
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("source").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": rows})
    assert batch.validate(gx.ExpectationSuite("checks", suite), result_format="BOOLEAN_ONLY").success
    return [column["name"] for column in columns]


def start_spark():
    from pyspark.sql import SparkSession

    options = {
        "spark.driver.memory": "4g",
        "spark.sql.execution.arrow.pyspark.enabled": "true",
        "spark.ui.enabled": "false",
    }
    return SparkSession.builder.master("local[*]").config(map=options).getOrCreate()


def save_mlflow_model(folder: str, saved: Path) -> None:
    import mlflow
    from mlflow.types import ColSpec, Schema

    class BothModels(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            from benchmarks.speed.peers import probabilities

            return probabilities(folder, model_input, on_batch=False)

    columns = json.loads(Path(folder, "encoder.json").read_text())["columns"]
    inputs = Schema(
        [ColSpec("string" if column["levels"] else "double", column["name"]) for column in columns]
    )
    signature = mlflow.models.ModelSignature(inputs)
    mlflow.pyfunc.save_model(saved, python_model=BothModels(), signature=signature, pip_requirements=[])


def mlflow_pipeline(url: str, table: str, folder: str, saved: Path) -> None:
    import mlflow
    import sqlalchemy as sa

    engine = sa.create_engine(url)
    with console.stage("read"):
        rows = pd.read_sql(f"SELECT * FROM {table}", engine)
    with console.stage("check"):
        columns = check(rows, folder)
    with console.stage("score"):
        spark = start_spark()
        udf = mlflow.pyfunc.spark_udf(spark, str(saved), result_type="double", env_manager="local")
        frame = spark.createDataFrame(rows.astype(dict.fromkeys(rows.select_dtypes("integer"), float)))
        scores = frame.select(ID, udf(*columns).alias("probability")).toPandas()
    with console.stage("write"):
        scores.assign(flag=scores.probability > 0.5).to_sql(
            "mlflow_scores", engine, if_exists="replace", index=False
        )


def hand_tuned_pipeline(url: str, table: str, folder: str, _saved: Path) -> None:
    import psycopg
    from adbc_driver_postgresql import dbapi
    from pyarrow import csv
    from pyspark.sql.functions import col, pandas_udf

    url = url.replace("+psycopg", "")
    with console.stage("read"), dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table}")
        rows = cursor.fetch_arrow_table()
    with console.stage("check"):
        columns = check(rows.to_pandas(), folder)

    def both_models(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.Series]:
        from benchmarks.speed.peers import probabilities

        for batch in batches:
            yield pd.Series(probabilities(folder, pd.concat(batch, axis=1, keys=columns), on_batch=True))

    with console.stage("score"):
        spark = start_spark()
        scored = spark.createDataFrame(rows).select(
            ID, pandas_udf(both_models, "double").asNondeterministic()(*columns).alias("probability")
        )
        scores = scored.withColumn("flag", col("probability") > 0.5).toArrow()
    with console.stage("write"), psycopg.connect(url) as connection:
        connection.execute("DROP TABLE IF EXISTS tuned_scores")
        connection.execute("CREATE TABLE tuned_scores (id text, probability float8, flag boolean)")
        text = io.BytesIO()
        csv.write_csv(scores, text)
        with connection.cursor().copy("COPY tuned_scores FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(text.getbuffer())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("pipeline", "url", "table", "model"):
        parser.add_argument(name)
    parser.add_argument("saved", type=Path)
    parser.add_argument("--prepare", action="store_true", help="only do what is done once, at training time")
    arguments = parser.parse_args()
    console.configure(as_json=True)
    if not arguments.prepare:
        pipeline = {"mlflow": mlflow_pipeline, "hand_tuned": hand_tuned_pipeline}[arguments.pipeline]
        pipeline(arguments.url, arguments.table, arguments.model, arguments.saved)
    elif arguments.pipeline == "mlflow" and not arguments.saved.exists():
        save_mlflow_model(arguments.model, arguments.saved)


if __name__ == "__main__":
    main()
