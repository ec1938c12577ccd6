"""Gives the card the plain names of generated features, which training did not know."""

from churn_models import TrainingResult
from churn_models.reasons.labels import plain_labels

from ..settings import Settings
from .history import History


def attach_wording(settings: Settings, history: History, result: TrainingResult) -> None:
    result.bundle.card["labels"] = plain_labels(result.bundle.card)
