"""Learns what is needed to put reasons into words."""

from churn_models import TrainingResult

from ..settings import Settings
from .history import History


def attach_wording(settings: Settings, history: History, result: TrainingResult) -> None:
    pass
