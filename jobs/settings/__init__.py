"""Reads churn.toml and its CHURN_SECTION__KEY overrides."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_origin

from pydantic import ValidationError

from ..errors import UsageError
from .section import Section
from .sections import *  # noqa: F403 (every table is public here)
from .sections import Settings, WarehouseSettings
from .sources import Source
from .wording import Wording

SETTINGS_FILE = "churn.toml"
_Model = TypeVar("_Model", bound=Section)


def read_settings(path: Path, environment: Mapping[str, str] = os.environ) -> Settings:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(
            f"There is no {path}. Run `churn init`, or name the folder with --project."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    return _validated(Settings, _with_environment(values, environment))


def warehouse_from_environment() -> WarehouseSettings:
    """For the commands that work before there is a churn.toml."""
    variables = {
        name: text for name, text in os.environ.items() if name.startswith("CHURN_WAREHOUSE__") and text
    }
    values = _with_environment({"warehouse": {}}, variables)["warehouse"]
    return _validated(WarehouseSettings, values, "warehouse")


def _with_environment(values: dict[str, Any], environment: Mapping[str, str]) -> dict[str, Any]:
    """Not pydantic-settings: it ignores CHURN_WAREHOUS__URL, so that typo would select the default warehouse."""
    for variable, text in environment.items():
        if named := re.fullmatch(r"CHURN_([A-Z]+)__(\w+)", variable):
            section, key = named[1].lower(), named[2].lower()
            if isinstance(values.setdefault(section, {}), dict):
                values[section][key] = _from_environment(variable, text, _keys(section).get(key))
    return values


def _validated(model: type[_Model], values: dict[str, Any], *section: str) -> _Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = "; ".join(_describe(problem, *section) for problem in error.errors())
        raise UsageError(f"In {SETTINGS_FILE} or the environment: {problems}.") from None


def _keys(section: str | None) -> dict[str, Any]:
    """The keys of a section, or of the top level, with their types."""
    model = Settings if section is None else _keys(None).get(section)
    named = {"sources": Source, "pass_through": Source, "reasons": Wording}
    fields = getattr(named.get(section or "", model), "model_fields", {})
    return {field.alias or name: field.annotation for name, field in fields.items()}


def _from_environment(variable: str, text: str, annotation: Any) -> Any:
    container = get_origin(annotation)
    if container is tuple and not text.lstrip().startswith("["):
        return [text] if text else []
    if container not in (tuple, dict):
        return text
    try:
        return json.loads(text)
    except ValueError:
        raise UsageError(f"{variable} must be JSON, as it sets a list or a table.") from None


def _describe(problem: Mapping[str, Any], *section: str) -> str:
    """One validation error, without the value, which may be a secret."""
    place = [*section, *map(str, problem["loc"])]
    if problem["type"] != "extra_forbidden":
        return ": ".join(filter(None, (".".join(place), problem["msg"].removeprefix("Value error, "))))
    close = difflib.get_close_matches(place[-1], _keys(place[0] if len(place) > 1 else None), n=1)
    return f"unknown setting {'.'.join(place)}" + (f" (did you mean {close[0]}?)" if close else "")
