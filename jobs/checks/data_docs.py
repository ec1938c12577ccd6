"""Great Expectations' Data Docs for a run, built from churn_checks, so they hold no customer's value."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import registry
from ..project import Project
from .engine import as_suite, built_in_suite, context, name_of
from .learning import SUITE_FILE
from .own_suite import read_own_suite


def write_data_docs(project: Project, run: Any, checks: Sequence[Any], path: Path) -> None:
    from great_expectations.core import (
        ExpectationSuiteValidationResult,
        ExpectationValidationResult,
        RunIdentifier,
    )
    from great_expectations.render.renderer.page_renderer import ValidationResultsPageRenderer
    from great_expectations.render.view.view import DefaultJinjaPageView

    context()
    learned = registry.load(project, registry.find(project, run.model_version)).attachments[SUITE_FILE]
    known = [*json.loads(learned)["expectations"], *built_in_suite("night"), *built_in_suite("scores")]
    definitions = {(name_of(item), item["type"]): item for item in [*known, *read_own_suite(project)]}
    results = []
    for check in checks:
        unknown = {"type": "expect_column_to_exist", "kwargs": {"column": check.column or check.check_name}}
        definition = definitions.get((check.check_name, check.expectation), unknown)
        described = {**definition, "severity": check.severity, "description": check.message}
        results.append(
            ExpectationValidationResult(
                success=check.success,
                expectation_config=as_suite([described]).expectations[0].configuration,
                result={}
                if check.unexpected_count is None
                else {"observed_value": f"{check.unexpected_count} unexpected"},
            )
        )
    passed = sum(check.success for check in checks)
    validation = ExpectationSuiteValidationResult(
        success=run.status == "succeeded",
        results=results,
        suite_name="snapshot",
        statistics={
            "evaluated_expectations": len(checks),
            "successful_expectations": passed,
            "unsuccessful_expectations": len(checks) - passed,
            "success_percent": 100 * passed / len(checks),
        },
        meta={
            "run_id": RunIdentifier(run_name=run.run_id, run_time=run.started_at),
            "expectation_suite_name": "snapshot",
            "batch_spec": {},
            "active_batch_definition": {"data_asset_name": f"{project.settings.name}, {run.score_date}"},
        },
    )
    path.write_text(
        DefaultJinjaPageView().render(ValidationResultsPageRenderer().render(validation)), "utf-8"
    )
