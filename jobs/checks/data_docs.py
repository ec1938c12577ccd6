"""Great Expectations' Data Docs for a run, built from churn_checks, so they hold no customer's value."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..project import Project
from ..store.records import Check, Run
from .learn_suite import SUITE_FILE
from .user_suite import read_user_suite
from .validation import as_suite, built_in_suite, context, name_of

# Great Expectations escapes some text, and reads the rest as HTML, Markdown or a $template. So while it
# renders, each special character in users' text is replaced by a musical symbol, and afterwards by its entity.
_SYMBOLS = {ord(special): 0x1D000 + ord(special) for special in "<>&\"'$[]*`\\"}
_ENTITIES = {symbol: f"&#{special};" for special, symbol in _SYMBOLS.items()}
_SYNTAX = {"$PARAMETER", "<", "<=", ">", ">="}  # its own words, which it must still be able to read


def write_data_docs(project: Project, run: Run, checks: Sequence[Check], path: Path) -> None:
    from great_expectations.core import (
        ExpectationSuiteValidationResult,
        ExpectationValidationResult,
        RunIdentifier,
    )
    from great_expectations.render.renderer.page_renderer import ValidationResultsPageRenderer
    from great_expectations.render.view.view import DefaultJinjaPageView

    context()
    registry = project.store.registry
    learned = registry.files.load(registry.find(run.model_version)).attachments[SUITE_FILE]
    known = [
        *json.loads(learned)["expectations"],
        *built_in_suite("night"),
        *built_in_suite("changes"),
        *built_in_suite("scores"),
    ]
    definitions = {(name_of(item), item["type"]): item for item in [*known, *read_user_suite(project.folder)]}
    results = []
    for check in checks:
        unknown = {"type": "expect_column_to_exist", "kwargs": {"column": check.column or check.check_name}}
        definition = definitions.get((check.check_name, check.expectation), unknown)
        described = {**definition, "severity": check.severity, "description": check.message}
        config = as_suite([described]).expectations[0].configuration
        for part in ("kwargs", "meta", "notes", "description"):
            setattr(config, part, _as_text(getattr(config, part)))
        results.append(
            ExpectationValidationResult(
                success=check.success,
                expectation_config=config,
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
            "batch_spec": {"data_asset_name": _as_text(f"{project.settings.name}, {run.score_date}")},
        },
    )
    page = DefaultJinjaPageView().render(ValidationResultsPageRenderer().render(validation))
    path.write_text(page.translate(_ENTITIES), "utf-8")


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {_as_text(key): _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_as_text(item) for item in value]
    return value.translate(_SYMBOLS) if isinstance(value, str) and value not in _SYNTAX else value
