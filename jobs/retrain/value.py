"""Learns each customer's value at stake, and says on the card how well."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from churn_models import TrainingResult
from churn_models.bundle import folds_of
from churn_models.data.encoder import Encoder
from churn_models.value.figures import measure
from churn_models.value.fitting import Spending, fit_value
from churn_models.value.inputs import COLUMNS, Kind
from churn_models.value.model import ValueModel

from ..project import Project
from ..settings import Settings
from ..sources.statement import slug
from ..sources.timeline import Feature
from .history import History
from .spending import read_spending


def require_amounts(project: Project) -> None:
    if project.settings.estimates_value:
        project.queries.require_spend()


def value_columns(settings: Settings, offered: Mapping[str, Feature]) -> list[str]:
    """The features that the value model reads, which must be kept whether or not they help to predict churn."""
    if not (settings.estimates_value and settings.data.source):
        return []
    return [name for name in _inputs(settings)[1].values() if name in offered]


def attach_value(project: Project, history: History, result: TrainingResult) -> None:
    settings, bundle = project.settings, result.bundle
    if not settings.estimates_value:
        return
    rows, chosen, days = read_spending(project, history, bundle.encoder)
    fit = value_fitter(settings, bundle.encoder, days)
    model, rules = fit(rows)
    whole = np.unique(rows.dates[rows.is_whole])
    measured = np.isin(rows.dates, newest := whole[len(whole) // 2 :])
    risk = history.out_of_fold(bundle, chosen[measured])
    card = {
        "days": days,
        "simple_rules": rules,
        "validation": (
            f"Measured on rows dated {newest[0]} to {newest[-1]}, each by models that were fitted without "
            "its fifth of the customers."
        ),
        **measure(lambda some: fit(some)[0], rows, folds_of(history.ids.take(chosen)), measured, risk),
    }
    bundle.attachments |= model.attachments()
    bundle.card["value"] = {"summary": _summary(card, settings), **card}


def value_fitter(
    settings: Settings, encoder: Encoder, days: int
) -> Callable[[Spending], tuple[ValueModel, list[str]]]:
    """`fit_value`, for this encoder's matrix and a window of `days`."""
    kind, names = _inputs(settings)
    numbers = {column.name: at for at, column in enumerate(encoder.columns_) if column.kind == "number"}
    positions = {role: numbers[name] for role, name in names.items() if name in numbers}
    horizon = settings.data.horizon_days or days
    return partial(fit_value, kind, positions, horizon_days=horizon, window_days=days)


def _inputs(settings: Settings) -> tuple[Kind, dict[str, str]]:
    """With the name that each of the model's columns has in this project."""
    source = settings.sources[settings.data.source or ""]
    kind: Kind = "events" if source.time else "subscriptions"
    return kind, {name: slug(source.prefix + name) for name in COLUMNS[kind]}


def _summary(card: Mapping[str, Any], settings: Settings) -> str:
    def amount(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    asked, kept = settings.data.value_days, card["churners_keep"]
    window = f"{card['days']} days" + (f" (the history is too short for {asked})" * (card["days"] != asked))
    keep = "" if kept is None else f", and churners keep {kept:.0%} of their earlier spend"
    text = (
        f"Value at stake is a customer's spend in {window} if they stay, less that if they churn: "
        f"typically {amount(card['median_value'])}{keep}. For held-out customers, expected spend is off by "
        f"{amount(card['model']['mae'])} on average, against {amount(card['past_spend']['mae'])} for their "
        "own past spend."
    )
    if card["simple_rules"]:
        text += f" Too few rows have a whole window, so it assumes that {' and '.join(card['simple_rules'])}."
    return text
