"""Runs expectations, held as Great Expectations' own JSON, and keeps no customer's value from the results."""

import copy
import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd

from ..store.records import Check
from .late_imports import loaded_late

Expectation = dict[str, Any]


@dataclass(frozen=True)
class Measurement:
    success: bool
    considered: int = 0
    unexpected: int | None = None
    crashed: bool = False


def built_in_suite(name: str) -> list[Expectation]:
    suite = json.loads((files("churn_jobs.expectations") / f"{name}.json").read_text("utf-8"))
    return list(suite["expectations"])


def column_of(expectation: Expectation) -> str | None:
    """The column that it is about. Those on a figure of the whole night are about none."""
    return None if expectation.get("meta", {}).get("whole_night") else expectation["kwargs"].get("column")


def name_of(expectation: Expectation) -> str:
    check = expectation.get("meta", {}).get("check", expectation["type"])
    return ":".join(filter(None, (check, column_of(expectation))))


def as_check(expectation: Expectation, measured: Measurement, **figures: object) -> Check:
    meta, column, message = expectation.get("meta", {}), column_of(expectation), None
    if measured.crashed:
        message = f"{expectation['type']} crashed, which counts as a failure. Check its column and arguments"
    elif not measured.success:
        message = meta.get("cause", f"{expectation['type']} failed")
        message = message.format(**figures) if figures else message
        if measured.unexpected:
            message += f" ({measured.unexpected:,} of {measured.considered:,} rows)"
    return Check(
        check_name=name_of(expectation),
        expectation=expectation["type"],
        column=column,
        success=measured.success,
        severity=expectation.get("severity", "critical"),
        accepted=False,
        unexpected_count=measured.unexpected,
        message=message and (f"{column}: {message}" if column else message),
    )


def check_figures(suite_name: str, figures: Mapping[str, object]) -> list[Check]:
    """Run a built-in suite on one row of figures, which also fill in its messages."""
    suite = built_in_suite(suite_name)
    row = {name: [figures[name]] for name in (expectation["kwargs"]["column"] for expectation in suite)}
    limits = {name: value for name, value in figures.items() if name.startswith("max_")}
    measured = measure(pd.DataFrame(row, dtype=float), suite, limits)
    return [
        as_check(expectation, replace(measurement, unexpected=None), **figures)
        for expectation, measurement in zip(suite, measured, strict=True)
    ]


def run_suite(frame: Any, suite: Sequence[Expectation]) -> list[Check]:
    return [as_check(*pair) for pair in zip(suite, measure(frame, suite), strict=True)]


def measure(
    frame: Any, expectations: Sequence[Expectation], parameters: Mapping[str, object] | None = None
) -> list[Measurement]:
    """Validate a pandas or Spark frame. The measurements come in the order of the expectations."""
    if not expectations:
        return []
    source = _batch_definition("pandas" if isinstance(frame, pd.DataFrame) else "spark")
    numbered = [
        {**expectation, "id": None, "meta": {"number": n}} for n, expectation in enumerate(expectations)
    ]
    validation = source.get_batch({"dataframe": frame}).validate(
        as_suite(numbered),
        result_format={"result_format": "BASIC", "partial_unexpected_count": 0},
        expectation_parameters=dict(parameters or {}),
    )
    measurements = [Measurement(success=False, crashed=True)] * len(expectations)
    for result in validation.results:
        # Its own errors come back as failed expectations, keyed by the metric that raised.
        crashed = bool(result.exception_info) and result.exception_info.get("raised_exception", True)
        counts = result.result or {}
        measurements[result.expectation_config.meta["number"]] = Measurement(
            success=bool(result.success) and not crashed,
            considered=int(counts.get("element_count") or 0) - int(counts.get("missing_count") or 0),
            unexpected=counts.get("unexpected_count"),
            crashed=crashed,
        )
    return measurements


def as_suite(expectations: Sequence[Expectation]) -> Any:
    context()
    from great_expectations import ExpectationSuite
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    # Built one by one, because a suite drops an invalid expectation instead of raising.
    built = [ExpectationConfiguration(**item).to_domain_obj() for item in copy.deepcopy(expectations)]
    return ExpectationSuite(name="snapshot", expectations=built)


@cache
def context() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)  # its errors can quote rows
    with loaded_late(
        "scipy.stats", "altair"
    ):  # a quarter of its start, for expectations that few suites have
        import great_expectations
    from great_expectations.data_context.types import base
    from great_expectations.execution_engine import pandas_execution_engine

    pandas_execution_engine.HASH_THRESHOLD = (
        0  # it would hash each frame, for a fingerprint that we never read
    )
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    return great_expectations.get_context(project_config=config, mode="ephemeral")


@cache
def _pandas_definition() -> Any:
    asset = context().data_sources.add_pandas("pandas").add_dataframe_asset("snapshot")
    return asset.add_batch_definition_whole_dataframe("whole")


def _batch_definition(engine: str) -> Any:
    if engine == "pandas":
        return _pandas_definition()
    # Made anew, since a data source holds on to its session, which may have been stopped since.
    asset = context().data_sources.add_or_update_spark("spark", persist=False).add_dataframe_asset("snapshot")
    return asset.add_batch_definition_whole_dataframe("whole")
