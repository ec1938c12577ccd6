"""Learns each customer's value at stake."""

from collections.abc import Mapping

from churn_models import TrainingResult

from ..project import Project
from ..settings import Settings
from ..sources.timeline import Feature
from .history import History


def value_columns(settings: Settings, offered: Mapping[str, Feature]) -> list[str]:
    return []


def attach_value(project: Project, history: History, result: TrainingResult) -> None:
    pass
