"""The user's own suite, expectations/snapshot.json. It runs on the whole snapshot, on Spark."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from churn_models.data.frames import locate, normalise

from ..errors import UsageError
from ..spark.blocks import as_frame
from ..spark.folder import Folder
from ..store.records import Check
from .validation import Expectation, as_suite, column_of, run_suite

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

FILE = "expectations/snapshot.json"


def read_user_suite(project_folder: Path) -> list[Expectation]:
    if not (project_folder / FILE).exists():
        return []
    try:
        expectations = json.loads((project_folder / FILE).read_text("utf-8-sig"))["expectations"]
        suite = [
            {**item, "kwargs": item.get("kwargs", {}), "meta": item.get("meta") or {}}
            for item in expectations
        ]
        as_suite(suite)
    except Exception as error:
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        raise UsageError(
            f"{FILE} is not a Great Expectations suite ({type(error).__name__}: {cause})."
        ) from error
    return suite


def not_overridden(learned: Sequence[Expectation], own: Sequence[Expectation]) -> list[Expectation]:
    """An expectation of the user's replaces the learned ones of the same type on the same column."""

    def subject(expectation: Expectation) -> tuple[str, str]:
        return expectation["type"], normalise(column_of(expectation) or "")

    overridden = set(map(subject, own))
    return [expectation for expectation in learned if subject(expectation) not in overridden]


def run_user_suite(session: "SparkSession", folder: Folder, suite: Sequence[Expectation]) -> list[Check]:
    snapshot = as_frame(session, folder)
    # The suite keeps working when the warehouse changes a name's case.
    names = snapshot.columns
    spelled = locate(names, {name for name in map(column_of, suite) if name})
    respelled = {position: name for name, position in spelled.items()}
    snapshot = snapshot.toDF(*(respelled.get(position, name) for position, name in enumerate(names)))
    return run_suite(snapshot, suite)
