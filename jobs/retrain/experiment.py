"""Finds the project's randomised experiment, and learns from it whom a contact keeps."""

from churn_models import TrainingResult

from ..project import Project
from .history import History


def attach_uplift(project: Project, history: History, result: TrainingResult) -> None:
    pass
